/* Each request has a connection of its own into the sandbox. Opening one costs little, and what the sandbox
 * sends can then never be taken for the answer to another request. */
#include "preview/forward.h"

#include "http/proxy.h"
#include "sandbox/relay.h"
#include "sandbox/trust.h"

/* How long the last bytes of a WebSocket get to reach the sandbox. */
#define FAREWELL_MS (2 * CLOCK_SECOND)

static bool edit_response(struct http_proxy *proxy, struct http_draft *response, struct error *err)
{
    (void)err;
    const struct forward *forward = proxy->context;
    rewrite_response(&forward->rewrite, response);
    /* Asked now, since a request can be held open until after the mark. */
    if (trust_is_withdrawn(forward->sandbox))
        rewrite_confine(&forward->rewrite, response);
    for (const struct http_field *field = forward->extra; field->name; field++)
        http_draft_add(response, field->name, field->value);
    return true;
}

bool forward_request(const struct forward *forward, struct http_exchange *exchange,
                     struct http_draft *request, struct error *err)
{
    /* One would also outlast the untrusted mark, and serve pages without their content policy. */
    if (http_header(exchange, "Service-Worker"))
        return error_set(err, ERROR_FORBIDDEN,
                         "A preview cannot have a service worker, which would see the token in later links");
    struct patience patience = {CLOCK_NEVER, http_socket(exchange)};
    AUTO(door_stream) stream = relay_open(forward->sandbox, forward->rewrite.port, &patience, err);
    if (!stream)
        return false;

    AUTO_CONNECTION origin = relay_connection(stream);
    struct http_proxy proxy = {&origin, forward->cancel, FORWARD_IDLE_MS, .edit = edit_response,
                               .context = (void *)forward};
    rewrite_request(&forward->rewrite, request);
    if (!http_proxy_run(&proxy, exchange, request, err))
        return error_wrap(err, "Port %u in the sandbox", forward->rewrite.port);
    if (origin.layer->ended)
        relay_finish(stream, PATIENCE_FOR(FAREWELL_MS));
    else
        http_connection_try_end(&origin); /* so that a server which waits for more sees an end, not a reset */
    return true;
}
