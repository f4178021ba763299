#include "cli/bridge.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "api/call.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/socket.h"
#include "http/proxy.h"

#define IDLE_MS (600 * CLOCK_SECOND)

/* By a descriptor, since the path may be too long for connect(2). */
static int connect_to(const char *socket_path)
{
    AUTO_FD held = open(socket_path, O_PATH | O_CLOEXEC);
    if (held < 0)
        return -1;
    AUTO_FREE char *name = memory_format("/proc/self/fd/%d", held);
    return socket_connect_unix(name, SOCK_STREAM);
}

static bool pass_on(struct http_exchange *exchange, const char *socket_path, struct error *err)
{
    AUTO_FD fd = connect_to(socket_path);
    if (fd < 0)
        return error_set(err, ERROR_UNREACHABLE, "The server is not running");
    AUTO_CONNECTION origin = {fd};

    /* The server goes by its peer's user only when this header is absent. */
    AUTO_DRAFT request = http_draft_of(http_request_head(exchange));
    if (!http_draft_get(&request, "Authorization"))
        http_draft_add(&request, "Authorization", "None");
    struct http_proxy proxy = {&origin, -1, IDLE_MS};
    return http_proxy_run(&proxy, exchange, &request, err);
}

static void handle(struct http_exchange *exchange, const struct http_request *request, void *socket_path)
{
    (void)request;
    struct error err;
    if (!pass_on(exchange, socket_path, &err) && !http_has_responded(exchange))
        call_refuse(exchange, &err);
}

struct http_server *bridge_start(const char *socket_path, uint16_t port, struct buffer *bound,
                                 struct error *err)
{
    AUTO_FREE char *address = memory_format("127.0.0.1:%u", port);
    int listener = http_listen_tcp(address, bound, err);
    struct http_handler handler = {handle, call_refuse, (void *)socket_path};
    return listener < 0 ? NULL : http_server_start(&listener, 1, &handler, err);
}
