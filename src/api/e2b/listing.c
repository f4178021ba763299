/* Looking at sandboxes. No answer here holds a token, since a read-only key may ask. */
#include <string.h>

#include "api/e2b/internal.h"
#include "audit/moment.h"
#include "sandbox/metering.h"
#include "sandbox/network.h"

#define DEFAULT_PAGE 100
#define MAX_PAGE 1000

static const char *state_of(const struct sandbox_record *record)
{
    return record->state == SANDBOX_PAUSING || record->state == SANDBOX_PAUSED ? "paused" : "running";
}

json_t *e2b_describe_sandbox(const struct sandbox_record *record)
{
    json_t *mounts = json_array();
    for (size_t i = 0; i < json_array_size(record->volumes); i++) {
        const json_t *volume = json_array_get(record->volumes, i);
        json_array_append_new(mounts, json_pack("{s:O, s:O}", "name", json_object_get(volume, "volume"),
                                                "path", json_object_get(volume, "path")));
    }
    const struct pause_record *pause = &record->pause;
    return json_pack("{s:o, s:o, s:o, s:s, s:s, s:s, s:O, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
                     "sandboxID", value_id(ID_SANDBOX, record->id), "templateID", value_text(record->image),
                     "alias", value_text(record->image), "clientID", "sandpen", "envdVersion",
                     E2B_ENVD_VERSION, "state", state_of(record), "metadata", record->labels, "startedAt",
                     value_time(record->created_at), "endAt", value_time(record->expires_at), "cpuCount",
                     value_count(record->vcpu), "memoryMB", value_count(record->memory_mib), "diskSizeMB",
                     value_count(record->disk_mib), "volumeMounts", mounts, "expiresAt",
                     pause->until ? value_time(pause->until) : json_null(), "pausedRetentionSeconds",
                     pause->until ? json_integer((pause->until - pause->since) / CLOCK_SECOND) : json_null());
}

static bool get(struct call *call, struct error *err)
{
    AUTO_SANDBOX_RECORD record = sandbox_describe(call->sandbox);
    AUTO_JSON rules = sandbox_describe_network(call->sandbox, err);
    struct traffic_record traffic;
    if (!rules || !store_find_traffic(call->api->store, record.id, &traffic, err))
        return false;
    json_t *description = e2b_describe_sandbox(&record), *network = e2b_describe_rules(rules);
    json_object_set_new(network, "allowPublicTraffic", json_boolean(traffic.audience == AUDIENCE_ANYONE));
    if (*traffic.mask)
        json_object_set_new(network, "maskRequestHost", value_text(traffic.mask));
    json_object_update_new(description,
                           json_pack("{s:O, s:o, s:{s:s, s:b}}", "allowInternetAccess",
                                     json_object_get(rules, "internet"), "network", network, "lifecycle",
                                     "onTimeout", text_equal(record.on_lease_end, "pause") ? "pause" : "kill",
                                     "autoResume", traffic.wakes));
    return call_reply(call, 200, description);
}

static bool put_decoded_twice(struct buffer *out, const char *text)
{
    AUTO_BUFFER once = {0};
    return text && text_put_percent_decoded(&once, bytes_of_text(text), true)
           && text_put_percent_decoded(out, buffer_bytes(&once), false);
}

/* The SDKs encode each name and value, and then make a query of them. */
static bool read_labels(const char *metadata, json_t *labels, struct error *err)
{
    AUTO_FREE char *copy = memory_format("%s", metadata);
    for (char *rest = *copy ? copy : NULL, *pair; (pair = strsep(&rest, "&"));) {
        AUTO_BUFFER name = {0};
        AUTO_BUFFER value = {0};
        if (!put_decoded_twice(&name, strsep(&pair, "=")) || !put_decoded_twice(&value, pair)
            || json_object_set_new(labels, buffer_text(&name), json_string(buffer_text(&value))) < 0)
            return error_set(err, ERROR_INVALID_REQUEST, "metadata must be a query of NAME=VALUE, in UTF-8");
    }
    return true;
}

/* A sandbox's place in the list: when it was made, and its id. */
struct place {
    char text[64];
};

struct listing {
    const char *states, *image, *after;
    int64_t since;
    bool oldest_first;
    size_t limit, count;
    /* The first `limit` + 1 so far, in order. */
    struct place *places;
    json_t *items;
};

static bool precedes(const struct listing *listing, const char *one, const char *other)
{
    return listing->oldest_first ? strcmp(one, other) < 0 : strcmp(one, other) > 0;
}

static void consider(const struct sandbox_record *record, void *context)
{
    struct listing *listing = context;
    struct place place;
    snprintf(place.text, sizeof(place.text), "%015lld-%s", (long long)record->created_at,
             id_text("", record->id).text);
    if (record->state == SANDBOX_STARTING || record->state == SANDBOX_STOPPING
        || !strstr(listing->states, state_of(record)) || record->created_at < listing->since
        || (listing->image && !text_equal(listing->image, record->image))
        || (listing->after && !precedes(listing, listing->after, place.text)))
        return;
    size_t at = listing->count;
    while (at > 0 && precedes(listing, place.text, listing->places[at - 1].text))
        at--;
    if (at > listing->limit)
        return;
    memmove(&listing->places[at + 1], &listing->places[at], (listing->count - at) * sizeof(place));
    listing->places[at] = place;
    json_array_insert_new(listing->items, at, e2b_describe_sandbox(record));
    if (++listing->count > listing->limit + 1)
        json_array_remove(listing->items, --listing->count);
}

static bool read_states(const json_t *values, struct buffer *states, struct error *err)
{
    for (size_t i = 0; i < json_array_size(values); i++) {
        AUTO_FREE char *copy = memory_format("%s", json_string_value(json_array_get(values, i)));
        for (char *rest = copy, *state; (state = strsep(&rest, ","));) {
            if (!text_equal(state, "running") && !text_equal(state, "paused"))
                return error_set(err, ERROR_INVALID_REQUEST, "state must be running or paused");
            buffer_put_text(states, state);
        }
    }
    return true;
}

static bool list(struct call *call, struct error *err)
{
    const char *metadata = "", *order = "desc", *since = NULL, *template = NULL;
    json_t *values = NULL;
    uint64_t limit = DEFAULT_PAGE;
    AUTO_JSON labels = json_object();
    AUTO_JSON items = json_array();
    AUTO_BUFFER states = {0};
    struct listing listing = {.items = items};
    if (!field_read_query(call->query,
                          FIELDS({"metadata", FIELD_TEXT, &metadata}, {"state", FIELD_LIST, &values},
                                 {"order", FIELD_TEXT, &order}, {"startedAfter", FIELD_TEXT, &since},
                                 {"template", FIELD_TEXT, &template},
                                 {"nextToken", FIELD_TEXT, &listing.after},
                                 {"limit", FIELD_NUMBER, &limit, 1, MAX_PAGE}),
                          err)
        || !read_labels(metadata, labels, err) || !read_states(values, &states, err))
        return false;
    if (since && !moment_parse("startedAfter", since, clock_wall(), &listing.since, err))
        return false;
    if (!text_equal(order, "asc") && !text_equal(order, "desc"))
        return error_set(err, ERROR_INVALID_REQUEST, "order must be asc or desc");

    AUTO_FREE struct place *places = memory_zeroed(limit + 2, sizeof(*places));
    listing.states = values ? buffer_text(&states) : "running,paused";
    listing.image = template ? e2b_image_of(call, template) : NULL;
    listing.oldest_first = text_equal(order, "asc");
    listing.limit = limit;
    listing.places = places;
    struct page page = {0, MAX_PAGE};
    do {
        if (!sandbox_list(call->api->sandboxes, &call->caller, (struct sandbox_filter){true, false, labels},
                          &page, consider, &listing, err))
            return false;
    } while (page.cursor);
    if (listing.count > limit) {
        json_array_remove(items, limit);
        http_add_header(call->exchange, "X-Next-Token", places[limit - 1].text);
    }
    return call_reply(call, 200, TAKE(items));
}

static bool get_metrics(struct call *call, struct error *err)
{
    uint64_t start = 0, end = INT64_MAX;
    if (!field_read_query(call->query, FIELDS({"start", FIELD_NUMBER, &start}, {"end", FIELD_NUMBER, &end}),
                          err))
        return false;
    AUTO_SANDBOX_RECORD record = sandbox_describe(call->sandbox);
    struct sample samples[METERING_HISTORY + 1];
    size_t count = metering_history(call->sandbox, samples);
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct sample *now = &samples[i], *before = &samples[i ? i - 1 : 0];
        uint64_t seconds = (uint64_t)(now->at / CLOCK_SECOND);
        if (seconds < start || seconds > end)
            continue;
        double used = now->cpu_ms > before->cpu_ms ? (double)(now->cpu_ms - before->cpu_ms) : 0;
        double available = (double)MAX(now->at - before->at, 1) * record.vcpu;
        json_array_append_new(
            items, json_pack("{s:o, s:o, s:o, s:f, s:o, s:o, s:i, s:o, s:o}", "timestamp",
                             value_time(now->at), "timestampUnix", value_count(seconds), "cpuCount",
                             value_count(record.vcpu), "cpuUsedPct", MIN(100 * used / available, 100.0),
                             "memUsed", value_count(now->memory_bytes), "memTotal",
                             value_count(record.memory_mib * MIB), "memCache", 0, "diskUsed",
                             value_count(now->disk_bytes), "diskTotal", value_count(record.disk_mib * MIB)));
    }
    return call_reply(call, 200, items);
}

const struct route e2b_listing_routes[] = {
    {"GET", "/v2/sandboxes", list, "metadata state order startedAfter template limit nextToken",
     .needs = PERMISSION_SEE},
    {"GET", "/sandboxes/{sandbox}", get, .needs = PERMISSION_SEE},
    {"GET", "/sandboxes/{sandbox}/metrics", get_metrics, "start end", .needs = PERMISSION_SEE},
    {NULL},
};
