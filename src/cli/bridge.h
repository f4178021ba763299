/* A loopback port that leads a browser to a server's unix socket. Anyone on the machine can connect to the
 * port, so a request that comes this way is never taken for this process's user: it needs a key or a session.
 */
#pragma once

#include "http/server.h"

/* `socket_path` must outlive the result, which http_server_stop ends. `bound` receives HOST:PORT. */
struct http_server *bridge_start(const char *socket_path, uint16_t port, struct buffer *bound,
                                 struct error *err);
