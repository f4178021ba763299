/* Turning a folder's changes into E2B's events, for a stream or for a client that polls. */
#include "api/e2b/internal.h"

bool e2b_watch_begin(struct call *call, struct e2b_watch *watch, struct error *err)
{
    const char *path = "";
    bool recursive = false, remote; /* A sandbox has no network mounts. */
    if (!field_read_object(call->body,
                           FIELDS({"path", FIELD_TEXT, &path}, {"recursive", FIELD_FLAG, &recursive},
                                  {"includeEntry", FIELD_FLAG, &watch->with_entries},
                                  {"allowNetworkMounts", FIELD_FLAG, &remote}),
                           err)
        || !e2b_file_begin(call, &watch->file, path, err))
        return false;
    struct file_request *request = &watch->file.call.request;
    request->flags = FILE_ANYWHERE | FILE_FOLLOW;
    AUTO_JSON folder = e2b_file_do(&watch->file.call, REQUEST_STAT, err);
    if (!folder)
        return false;
    const char *root = json_string_value(json_object_get(folder, "path"));
    buffer_put_format(&watch->root, "%s/", text_equal(root, "/") ? "" : root);
    request->flags = FILE_ANYWHERE | (recursive ? FILE_RECURSIVE : 0);
    return e2b_entry_is(folder, ENTRY_DIRECTORY)
           || error_set(err, ERROR_INVALID_REQUEST, "Only a folder can be watched");
}

static bool deliver(const struct e2b_watch *watch, const char *type, const char *path, json_t *entry,
                    struct error *err)
{
    const char *name = text_starts_with(path, buffer_text(&watch->root)) ? path + watch->root.length : ".";
    return watch->deliver(watch->context,
                          json_pack("{s:s, s:o, s:O*}", "type", type, "name", value_text(name), "entry",
                                    watch->with_entries ? entry : NULL),
                          err);
}

static bool take_change(void *context, const struct message_change *change, struct error *err)
{
    const struct e2b_watch *watch = context;
    if (!change)
        return watch->deliver(watch->context, NULL, err);
    if (change->kind == CHANGE_OVERFLOW) {
        error_fill(err, ERROR_CONFLICT, "Some changes were missed, in a flood of them or across a pause");
        return error_hint(err, "List the folder, and watch it again.");
    }
    if (change->kind == CHANGE_REMOVED)
        return deliver(watch, "EVENT_TYPE_REMOVE", change->path, NULL, err);

    bool created = change->kind == CHANGE_CREATED;
    struct patience if_awake = *watch->file.call.patience;
    if_awake.never_wake = true;
    struct file_call stat = {
        watch->file.call.sandbox,
        {watch->file.call.request.user, change->path, .flags = FILE_DETAILS | FILE_ANYWHERE},
        .patience = &if_awake};
    /* It may have gone again. */
    AUTO_JSON entry = created || watch->with_entries ? e2b_file_do(&stat, REQUEST_STAT, err) : NULL;
    /* An upload appears whole, where E2B's is made and then written. */
    bool written = !created
                   || (e2b_entry_is(entry, ENTRY_FILE)
                       && !text_equal(json_string_value(json_object_get(entry, "size")), "0"));
    return (!created || deliver(watch, "EVENT_TYPE_CREATE", change->path, entry, err))
           && (!written || deliver(watch, "EVENT_TYPE_WRITE", change->path, entry, err));
}

bool e2b_watch_run(struct e2b_watch *watch, struct error *err)
{
    watch->file.call.listener = (struct file_listener){.change = take_change, .context = watch};
    return files_watch(&watch->file.call, err);
}

void e2b_watch_clear(struct e2b_watch *watch)
{
    e2b_file_clear(&watch->file);
    buffer_free(&watch->root);
}
