/* The two cases in which the server speaks HTTP for a sandbox, because it adds something that the sandbox
 * must not see: a secret, or the password of the host's proxy. The connection has one origin for all its
 * life, so a redirect elsewhere is the client's to follow, with only its placeholder. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "egress/inject.h"
#include "egress/internal.h"
#include "egress/scrubber.h"
#include "http/exchange.h"
#include "http/proxy.h"

#define MAX_FILLED_HEAD (256 * KIB)
#define HANDSHAKE_MS (30 * CLOCK_SECOND)
#define IDLE_MS (3600 * CLOCK_SECOND)

struct mediator {
    struct link *link;
    struct http_connection *client;
    struct http_connection *origin;
    const struct proxy *forwarder;
    bool unverified; /* The origin gets nothing, and the client is told `why`. */
    struct error why;
};

struct passing {
    bool to_head;
    struct swaps masks;
    struct scrubber *scrubber;
};

static struct tls_identity *choose_identity(const char *name, void *context, struct error *err)
{
    (void)name;
    const struct link *link = context;
    struct egress *egress = link->network->egress;
    return egress_prepare_authority(egress, err) ? authority_issue(egress->authority, link->target.host, err)
                                                 : NULL;
}

static bool shake_hands(struct mediator *mediator)
{
    struct link *link = mediator->link;
    struct egress *egress = link->network->egress;
    struct error err;
    mediator->unverified = !egress_prepare_trust(egress, &mediator->why)
                           || !tls_connect(mediator->origin, egress->trust, link->target.host,
                                           clock_after(HANDSHAKE_MS), &mediator->why);
    return tls_accept(mediator->client, &(struct tls_server){choose_identity, link},
                      clock_after(HANDSHAKE_MS), &err);
}

/* A short placeholder, often repeated, can stand for megabytes, so `coming` is counted before it is made. */
static bool check_size(const struct http_draft *request, size_t coming, struct error *err)
{
    size_t size = coming + strlen(request->target);
    for (size_t i = 0; i < request->count; i++)
        size += strlen(request->fields[i].value);
    return size <= MAX_FILLED_HEAD
           || error_set(err, ERROR_TOO_LARGE, "With its secrets, the request's head passes %zu KiB",
                        MAX_FILLED_HEAD / KIB);
}

static bool add_secrets(struct link *link, struct http_draft *request, struct swaps *masks, struct error *err)
{
    struct network *network = link->network;
    const char *name;
    json_t *placeholder;
    uint64_t bits = link->secrets;
    json_object_foreach (network->placeholders, name, placeholder) {
        AUTO_WIPED value = {0};
        bool bound = bits & 1;
        bits >>= 1;
        if (!bound)
            continue;
        const char *text = json_string_value(placeholder);
        if (!secret_reveal(network->egress, network->project.text, name, &link->target, &value, err)
            || !check_size(request, inject_count(request, text) * value.length, err))
            return false;
        if (inject_secret(request, text, buffer_text(&value), masks)
            && !journal_record(link, JOURNAL_SECRET_USED, name))
            return error_set(err, ERROR_INTERNAL, "The use of a secret could not be recorded");
    }
    return check_size(request, 0, err);
}

static void address_to_forwarder(const struct mediator *mediator, struct http_draft *request,
                                 struct swaps *masks)
{
    const char *credentials = mediator->forwarder->credentials;
    AUTO_FREE char *path = request->target;
    request->target = memory_format("http://%s%s", mediator->link->target.host, path);
    if (credentials) {
        AUTO_FREE char *field = memory_format("Basic %s", credentials);
        http_draft_set(request, "Proxy-Authorization", field);
        /* Proxies quote requests in their error pages. */
        inject_add_masks(masks, credentials, "hidden");
    }
}

static bool check_request(struct mediator *mediator, const struct http_head *head, struct error *err)
{
    struct link *link = mediator->link;
    struct target named;
    if (mediator->unverified) {
        link_refuse(link, VERDICT_BAD_CERTIFICATE);
        *err = mediator->why;
        err->code = ERROR_UNREACHABLE;
        return false;
    }
    if (!target_parse_authority(http_head_field(head, "Host") ?: "", 0, &named)
        || !text_equal(named.host, link->target.host)) {
        link_refuse(link, VERDICT_NAME_MISMATCH);
        return error_set(err, ERROR_FORBIDDEN, "The Host header must name %s", link->target.host);
    }
    return !text_equal(head->method, "TRACE")
           || error_set(err, ERROR_FORBIDDEN, "TRACE would send credentials back, and is not passed on");
}

static bool scrub_body(struct http_proxy *proxy, struct buffer *input, bool last, struct buffer *output,
                       struct error *err)
{
    return scrubber_take_body(((struct passing *)proxy->context)->scrubber, input, last, output, err);
}

static bool scrub_head(struct http_proxy *proxy, struct http_draft *response, struct error *err)
{
    struct passing *passing = proxy->context;
    int status = response->status;
    bool has_body = !passing->to_head && status != 101 && status != 204 && status != 304;
    if (!scrubber_take_head(passing->scrubber, response, has_body, err))
        return false;
    if (status == 101)
        scrubber_cover_websocket(proxy->origin, &passing->masks);
    proxy->filter = scrub_body;
    return true;
}

static bool pass_request(struct mediator *mediator, struct http_exchange *exchange, bool *reusable,
                         struct error *err)
{
    const struct http_head *head = http_parser_head(http_exchange_parser(exchange));
    if (!check_request(mediator, head, err))
        return false;
    AUTO_DRAFT request = http_draft_of(head);
    struct passing passing = {text_equal(head->method, "HEAD")};
    AUTO(scrubber) scrubber = passing.scrubber = scrubber_new(&passing.masks);
    if (mediator->forwarder)
        address_to_forwarder(mediator, &request, &passing.masks);
    bool passed = mediator->forwarder || add_secrets(mediator->link, &request, &passing.masks, err);

    struct http_proxy proxy = {mediator->origin, -1, IDLE_MS, true, .context = &passing};
    if (passing.masks.count > 0) {
        http_draft_set(&request, "Accept-Encoding", "identity");
        http_draft_remove(&request, "Sec-WebSocket-Extensions");
        proxy.edit = scrub_head;
    }
    passed = passed && http_proxy_run(&proxy, exchange, &request, err);
    *reusable = proxy.origin_reusable;
    swaps_clear(&passing.masks);
    return passed;
}

/* No error here quotes a header, from either side. */
static void refuse(struct http_exchange *exchange, const struct error *why)
{
    AUTO_FREE char *text =
        memory_format("Sandpen: %s.%s%s\n", why->message, *why->hint ? " " : "", why->hint);
    bool clients_fault =
        why->code == ERROR_FORBIDDEN || why->code == ERROR_INVALID_REQUEST || why->code == ERROR_TOO_LARGE;
    http_respond(exchange, clients_fault ? error_code_http_status(why->code) : 502, "text/plain",
                 bytes_of_text(text));
}

/* False if either side closes first. A client must see that, or it would send a request that gets lost. */
static bool await_request(struct mediator *mediator)
{
    struct error ignored;
    struct http_connection *const pair[] = {mediator->client, mediator->origin};
    struct http_pace pace = {-1, IDLE_MS};
    while (mediator->client->input.length == 0) {
        enum http_progress received = http_connection_try_receive(mediator->client);
        if (received == HTTP_MOVED)
            break;
        if (received != HTTP_BLOCKED || http_connection_try_receive(mediator->origin) != HTTP_BLOCKED
            || !http_connection_pace(pair, &pace, false, &ignored))
            return false;
    }
    return true;
}

static enum http_sequel serve_request(struct mediator *mediator)
{
    if (!mediator->unverified && !await_request(mediator))
        return HTTP_CLOSE;
    AUTO(http_exchange) exchange = http_exchange_new(mediator->client);
    struct http_request request;
    struct error why;
    bool reusable = false;
    if (http_exchange_receive(exchange, &request, &why) && pass_request(mediator, exchange, &reusable, &why))
        return reusable ? http_exchange_sequel(exchange) : HTTP_CLOSE;
    if (why.code == ERROR_DISCONNECTED || http_has_responded(exchange))
        return HTTP_CUT;
    refuse(exchange, &why);
    return HTTP_CLOSE;
}

bool mediator_run(struct link *link, struct http_connection *client, struct http_connection *origin,
                  const struct proxy *forwarder)
{
    struct mediator mediator = {link, client, origin, forwarder};
    if (!forwarder && !shake_hands(&mediator))
        return false;
    enum http_sequel sequel;
    while ((sequel = serve_request(&mediator)) == HTTP_REUSE)
        continue;
    if (sequel == HTTP_CLOSE)
        http_connection_linger(client);
    return sequel == HTTP_CLOSE;
}
