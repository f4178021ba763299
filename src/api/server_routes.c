/* The server itself, and its images. */
#include "api/call.h"
#include "api/field.h"
#include "api/value.h"
#include "sandbox/criu.h"
#include "sandbox/image.h"
#include "sandbox/kinds.h"

static bool describe_kinds(struct call *call, json_t *kinds, struct error *err)
{
    for (enum isolation_kind kind = 0; kind < ISOLATION_KIND_COUNT; kind++) {
        struct kind_status status;
        if (!kinds_status(call->api->sandboxes, kind, &status, &call->patience, err))
            return false;
        json_object_set_new(kinds, isolation_kind_name(kind),
                            json_pack("{s:b, s:b, s:o, s:o}", "offered", status.offered, "emulated",
                                      status.emulated, "reason", value_text_or_null(status.refusal.message),
                                      "hint", value_text_or_null(status.refusal.hint)));
    }
    return true;
}

static bool get_server(struct call *call, struct error *err)
{
    enum isolation_kind kind;
    AUTO_JSON kinds = json_object();
    if (!describe_kinds(call, kinds, err)
        || !kinds_default(call->api->sandboxes, &kind, &call->patience, err))
        return false;
    struct sandboxes_status status = sandboxes_status(call->api->sandboxes);
    return call_reply(call, 200,
                      json_pack("{s:s, s:s, s:O, s:o, s:o}", "version", SANDPEN_VERSION, "isolation",
                                isolation_kind_name(kind), "kinds", kinds, "sandboxes",
                                value_count(status.count), "max_sandboxes", value_count(status.max_count)));
}

struct image_page {
    struct page page;
    uint64_t seen;
    json_t *items;
};

static void add_image(const char *name, bool built, void *context)
{
    struct image_page *images = context;
    if (images->seen++ >= images->page.cursor && json_array_size(images->items) < images->page.limit)
        json_array_append_new(images->items, json_pack("{s:s, s:b}", "name", name, "built", built));
}

static bool list_images(struct call *call, struct error *err)
{
    AUTO_JSON items = json_array();
    struct image_page images = {.items = items};
    if (!field_read_page(call->query, &images.page, err)
        || !image_list(call->api->sandboxes, add_image, &images, err))
        return false;
    uint64_t next = images.page.cursor + json_array_size(items);
    return call_reply_page(call, TAKE(items), &(struct page){next < images.seen ? next : 0});
}

/* A client that takes no more ends the wait, though not the build. */
static void show_progress(bool step, const char *text, void *call)
{
    struct error err;
    if (!call_event(call, json_pack("{s:s, s:o}", "type", step ? "step" : "log", "text", value_text(text)),
                    &err))
        ((struct call *)call)->patience.deadline = 0;
}

static bool build_image(struct call *call, struct error *err)
{
    uint64_t id;
    call_keep_alive(call);
    return image_build(call->api->sandboxes, call->captures[0], &(struct image_progress){show_progress, call},
                       &id, &call->patience, err)
           && call_event(call, json_pack("{s:s}", "type", "done"), err);
}

static bool check_criu(struct call *call, struct error *err)
{
    return criu_check(call->api->sandboxes, &call->caller, &call->patience, err)
           && call_reply(call, 204, NULL);
}

static bool install_criu(struct call *call, struct error *err)
{
    call_keep_alive(call);
    return criu_install(call->api->sandboxes, &call->caller, &(struct image_progress){show_progress, call},
                        &call->patience, err)
           && call_event(call, json_pack("{s:s}", "type", "done"), err);
}

const struct route api_server_routes[] = {
    {"GET", "/v1/server", get_server, .needs = PERMISSION_ANY_KEY},
    {"GET", "/v1/images", list_images, "limit cursor", .needs = PERMISSION_SEE},
    {"POST", "/v1/images/{image}/build", build_image, .needs = PERMISSION_USE},
    {"POST", "/v1/criu/check", check_criu, .needs = PERMISSION_USE},
    {"POST", "/v1/criu/install", install_criu, .needs = PERMISSION_ADMINISTER},
    {NULL},
};
