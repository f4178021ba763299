/* The bytes of one connection, in both directions. It knows nothing of HTTP, and nothing above it reads or
 * writes the socket. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define HTTP_MAX_SEND_PARTS 4

struct http_connection {
    int fd;              /* a stream socket, which stays its owner's to close */
    struct buffer input; /* received, and not yet dropped by the reader */
};

/* Adds at least one byte to `input`. Fails with ERROR_DISCONNECTED at the end, or ERROR_TIMEOUT. */
MUST_USE bool http_connection_receive(struct http_connection *connection, int64_t deadline,
                                      struct error *err);
/* Sends the parts, in one write if there is room. Fails with ERROR_DISCONNECTED, also at the deadline, since
 * some may have been sent. */
MUST_USE bool http_connection_send(struct http_connection *connection, const struct bytes *parts,
                                   size_t count, int64_t deadline, struct error *err);
/* Ends the sending side, and discards what the peer still sends, for a short while. Closing a socket with
 * bytes unread resets it, and the peer may then lose what it was sent. */
void http_connection_linger(struct http_connection *connection);
/* Makes the coming close a reset, so that the peer cannot take it for a proper end. */
void http_connection_abort(struct http_connection *connection);
