/* Snapshots, which E2B counts among its templates. */
#include "api/e2b/internal.h"
#include "sandbox/snapshot.h"

static json_t *describe(const struct snapshot_record *record)
{
    return json_pack("{s:o, s:[s]}", "snapshotID", value_id(ID_SNAPSHOT, record->id), "names", record->name);
}

static bool take(struct call *call, struct error *err)
{
    struct id_text made_up = id_text("e2b-", id_new());
    const char *name = made_up.text;
    bool with_memory = true;
    AUTO_SNAPSHOT_RECORD record = {0};
    return field_read_object(call->body,
                             FIELDS({"name", FIELD_TEXT, &name}, {"memory", FIELD_FLAG, &with_memory}), err)
           && snapshot_take(call->sandbox, &call->caller, name, with_memory, &record, err)
           && call_reply(call, 201, describe(&record));
}

struct listing {
    json_t *items;
    const char *sandbox, *name;
};

static void consider(const struct snapshot_record *record, void *context)
{
    struct listing *listing = context;
    if ((!listing->sandbox || text_equal(listing->sandbox, id_text(ID_SANDBOX, record->source.id).text))
        && (!listing->name || text_equal(listing->name, record->name)))
        json_array_append_new(listing->items, describe(record));
}

static bool list(struct call *call, struct error *err)
{
    AUTO_JSON items = json_array();
    struct listing listing = {items};
    struct page page;
    if (!e2b_read_page(call, &page, err)
        || !field_read_query(
            call->query,
            FIELDS({"sandboxID", FIELD_TEXT, &listing.sandbox}, {"name", FIELD_TEXT, &listing.name}), err))
        return false;
    uint64_t limit = page.limit;
    do {
        if (!snapshot_list(call->api->sandboxes, &call->caller, &page, consider, &listing, err))
            return false;
        page.limit = limit - json_array_size(items);
    } while (page.cursor && page.limit > 0);
    return e2b_reply_page(call, TAKE(items), &page);
}

static bool remove_snapshot(struct call *call, struct error *err)
{
    return snapshot_remove(call->api->sandboxes, &call->caller, call->captures[0], err)
           && call_reply(call, 204, NULL);
}

const struct route e2b_snapshot_routes[] = {
    {"POST", "/sandboxes/{sandbox}/snapshots", take, .needs = PERMISSION_USE},
    {"GET", "/snapshots", list, "sandboxID name limit nextToken", .needs = PERMISSION_SEE},
    {"DELETE", "/templates/{snapshot}", remove_snapshot, .needs = PERMISSION_USE},
    {NULL},
};
