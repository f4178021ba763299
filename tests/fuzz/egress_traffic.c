/* What a sandbox sends on a connection, and what a secret's host answers. */
#include "base/memory.h"
#include "egress/inject.h"
#include "egress/inspector.h"
#include "egress/scrubber.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_claim(void *context, const struct target *claim)
{
    (void)context;
    if (claim && !target_parse_authority(target_text(claim).text, 0, &(struct target){0}))
        abort();
}

static ssize_t read_nothing(struct http_layer *layer, struct http_connection *connection, void *data,
                            size_t room)
{
    (void)layer, (void)connection, (void)data, (void)room;
    return 0;
}

static void keep(struct http_layer *layer)
{
    (void)layer;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(inspector) inspector = inspector_new(443, check_claim, NULL);
    inspector_feed(inspector, (struct bytes){data, size / 2});
    inspector_feed(inspector, (struct bytes){data + size / 2, size - size / 2});

    AUTO_SWAPS masks = {0};
    AUTO_FREE char *text = memory_copy(data, size);
    AUTO_DRAFT draft = {"GET", memory_format("/%s", text), .reason = memory_format("OK")};
    http_draft_add(&draft, "Authorization", text);
    http_draft_add(&draft, "Content-Encoding", size % 2 ? "gzip" : "identity");
    inject_secret(&draft, "P", "the/value", &masks);

    struct error err;
    AUTO(scrubber) scrubber = scrubber_new(&masks);
    AUTO_BUFFER input = {0};
    AUTO_BUFFER output = {0};
    buffer_put(&input, data, size);
    if (!scrubber_take_head(scrubber, &draft, true, &err))
        abort();
    while (input.length > 0 && scrubber_take_body(scrubber, &input, true, &output, &err))
        continue;
    if (bytes_contain(buffer_bytes(&output), "the/value"))
        abort();

    struct http_layer ended = {read_nothing, .free = keep};
    AUTO_CONNECTION origin = {-1, .layer = &ended};
    buffer_put(&origin.input, data, size);
    scrubber_cover_websocket(&origin, &masks);
    while (http_connection_try_receive(&origin) == HTTP_MOVED)
        continue;
    if (origin.input.length > size)
        abort();
    return 0;
}
