/* Secrets. Sandpen binds each to its hosts, which E2B's calls have no field for, so they come as metadata. */
#include <string.h>

#include "api/e2b/internal.h"
#include "egress/secret.h"

#define REFERENCE "${e2b.secrets."

bool e2b_take_secrets(json_t *env, json_t *secrets, struct error *err)
{
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(env, next, name, value)
    {
        AUTO_FREE char *own = memory_format(REFERENCE "%s}", name);
        if (!strstr(json_string_value(value) ?: "", REFERENCE))
            continue;
        if (!text_equal(json_string_value(value), own))
            return e2b_unsupported(err, "a secret in a variable of another name, or inside other text",
                                   "Pass envs={\"NAME\": Secret.fill(\"NAME\")}.");
        json_array_append_new(secrets, json_string(name));
        json_object_del(env, name);
    }
    return true;
}

static void add_secret(const struct secret_record *record, void *items)
{
    AUTO_BUFFER hosts = {0};
    for (size_t i = 0; i < json_array_size(record->hosts); i++)
        buffer_put_format(&hosts, "%s%s", i ? "," : "", json_string_value(json_array_get(record->hosts, i)));
    /* Only one version is ever kept. */
    json_array_append_new(items,
                          json_pack("{s:s, s:s, s:i, s:{s:s}, s:o, s:o, s:o}", "secretID", record->name,
                                    "name", record->name, "currentVersion", 1, "metadata", "hosts",
                                    buffer_text(&hosts), "createdAt", value_time(record->created_at),
                                    "updatedAt", value_time(record->updated_at), "placeholder",
                                    json_sprintf(REFERENCE "%s}", record->name)));
}

static json_t *find(struct call *call, const char *name, struct error *err)
{
    AUTO_JSON found = json_array();
    return secret_find(call->api->egress, &call->caller, name, (struct secret_visitor){add_secret, found},
                       err)
               ? json_incref(json_array_get(found, 0))
               : NULL;
}

static bool reply(struct call *call, int status, const char *name, struct error *err)
{
    json_t *description = find(call, name, err);
    return description && call_reply(call, status, description);
}

static bool set(struct call *call, const char *name, const char *value, json_t *metadata, struct error *err)
{
    const char *text = json_string_value(json_object_get(metadata, "hosts"));
    if (!text || json_object_size(metadata) > 1)
        return e2b_unsupported(err, "a secret that has no hosts, or has other metadata",
                               "Pass metadata={\"hosts\": \"api.example.org,*.example.net\"}.");
    AUTO_JSON hosts = json_array();
    AUTO_FREE char *copy = memory_format("%s", text);
    for (char *rest = copy, *host;
         json_array_size(hosts) <= SECRET_MAX_HOSTS && (host = strsep(&rest, ", "));)
        if (*host)
            json_array_append_new(hosts, json_string(host));
    return secret_set(call->api->egress, &call->caller, name, value, hosts, err);
}

static bool create(struct call *call, struct error *err)
{
    const char *name = "", *value = NULL;
    json_t *metadata = NULL;
    bool randomized; /* What a sandbox holds always is. */
    if (!field_read_object(call->body,
                           FIELDS({"name", FIELD_TEXT, &name}, {"value", FIELD_TEXT, &value},
                                  {"metadata", FIELD_OBJECT, &metadata},
                                  {"randomizedPlaceholder", FIELD_FLAG, &randomized}),
                           err))
        return false;
    AUTO_JSON existing = find(call, name, err);
    if (existing)
        return error_set(err, ERROR_ALREADY_EXISTS, "There is already a secret named %s", name);
    return err->code == ERROR_NOT_FOUND && set(call, name, value, metadata, err)
           && reply(call, 201, name, err);
}

static bool update(struct call *call, struct error *err)
{
    const char *name = call->captures[0], *value = NULL;
    AUTO_JSON existing = find(call, name, err);
    json_t *metadata = json_object_get(existing, "metadata");
    return existing
           && field_read_object(
               call->body, FIELDS({"value", FIELD_TEXT, &value}, {"metadata", FIELD_OBJECT, &metadata}), err)
           && set(call, name, value, metadata, err) && reply(call, 200, name, err);
}

static bool get(struct call *call, struct error *err)
{
    return reply(call, 200, call->captures[0], err);
}

static bool list(struct call *call, struct error *err)
{
    struct page page;
    AUTO_JSON items = json_array();
    return e2b_read_page(call, &page, err)
           && secret_list(call->api->egress, &call->caller, &page, (struct secret_visitor){add_secret, items},
                          err)
           && e2b_reply_page(call, TAKE(items), &page);
}

static bool remove_secret(struct call *call, struct error *err)
{
    return secret_delete(call->api->egress, &call->caller, call->captures[0], err)
           && call_reply(call, 204, NULL);
}

const struct route e2b_secret_routes[] = {
    {"POST", "/secrets", create, .needs = PERMISSION_USE},
    {"GET", "/secrets", list, "limit nextToken", .needs = PERMISSION_SEE},
    {"GET", "/secrets/{secret}", get, .needs = PERMISSION_SEE},
    {"POST", "/secrets/{secret}", update, .needs = PERMISSION_USE},
    {"DELETE", "/secrets/{secret}", remove_secret, .needs = PERMISSION_USE},
    {NULL},
};
