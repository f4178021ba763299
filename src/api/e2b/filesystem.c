/* Calls about files, other than for their content. */
#include "api/e2b/connect.h"
#include "api/e2b/internal.h"

static bool begin(struct call *call, struct e2b_file *file, struct error *err)
{
    const char *path = "";
    return field_read_object(call->body, FIELDS({"path", FIELD_TEXT, &path}), err)
           && e2b_file_begin(call, file, path, err);
}

static bool reply_with_entry(struct call *call, const struct e2b_file *file, enum message_type type,
                             struct error *err)
{
    json_t *entry = e2b_file_do(&file->call, type, err);
    return entry && call_reply(call, 200, json_pack("{s:o}", "entry", entry));
}

static bool stat_file(struct call *call, struct error *err)
{
    AUTO_E2B_FILE file = {0};
    return begin(call, &file, err) && reply_with_entry(call, &file, REQUEST_STAT, err);
}

static bool make_folder(struct call *call, struct error *err)
{
    AUTO_E2B_FILE file = {0};
    if (!begin(call, &file, err))
        return false;
    file.call.request.flags |= FILE_FOLLOW;
    AUTO_JSON existing = e2b_file_do(&file.call, REQUEST_STAT, err);
    if (!existing)
        return err->code == ERROR_NOT_FOUND && reply_with_entry(call, &file, REQUEST_MKDIR, err);
    return e2b_entry_is(existing, ENTRY_DIRECTORY)
               ? error_set(err, ERROR_ALREADY_EXISTS, "The folder exists already")
               : error_set(err, ERROR_INVALID_REQUEST, "Something that is not a folder has that path");
}

static bool move(struct call *call, struct error *err)
{
    const char *source = "", *destination = "";
    AUTO_E2B_FILE file = {0};
    if (!field_read_object(call->body,
                           FIELDS({"source", FIELD_TEXT, &source}, {"destination", FIELD_TEXT, &destination}),
                           err)
        || !e2b_file_begin(call, &file, source, err))
        return false;
    if (!*source || !*destination)
        return error_set(err, ERROR_INVALID_REQUEST, "A path is missing or empty");
    AUTO_BUFFER other = {0};
    e2b_put_path(&other, destination);
    file.call.request.other = buffer_text(&other);
    return reply_with_entry(call, &file, REQUEST_RENAME, err);
}

static bool remove_file(struct call *call, struct error *err)
{
    AUTO_E2B_FILE file = {0};
    if (!begin(call, &file, err))
        return false;
    /* It would mean the whole home. */
    if (json_string_length(json_object_get(call->body, "path")) == 0)
        return error_set(err, ERROR_INVALID_REQUEST, "A path is missing or empty");
    file.call.request.flags |= FILE_RECURSIVE;
    return (files_do(&file.call, REQUEST_REMOVE, err) || err->code == ERROR_NOT_FOUND)
           && call_reply(call, 200, json_object());
}

static bool list_folder(struct call *call, struct error *err)
{
    const char *path = "";
    uint64_t depth = 1;
    AUTO_E2B_FILE file = {0};
    if (!field_read_object(call->body, FIELDS({"path", FIELD_TEXT, &path}, {"depth", FIELD_NUMBER, &depth}),
                           err)
        || !e2b_file_begin(call, &file, path, err))
        return false;
    json_t *entries = e2b_file_list(&file.call, depth, e2b_describe_entry, err);
    return entries && call_reply(call, 200, json_pack("{s:o}", "entries", entries));
}

static bool send_change(void *call, json_t *event, struct error *err)
{
    return connect_send(call, event ? json_pack("{s:o}", "filesystem", event) : json_pack("{s:{}}", "start"),
                        err);
}

/* A client that has left is noticed by the wait that this was called from. */
static void keep_alive(void *context)
{
    struct call *call = context;
    struct error ignored;
    if (call->answer != ANSWER_NONE)
        (void)!connect_send(call, json_pack("{s:{}}", "keepalive"), &ignored);
}

static bool watch_folder(struct call *call, struct error *err)
{
    __attribute__((cleanup(e2b_watch_clear))) struct e2b_watch watch = {.deliver = send_change,
                                                                        .context = call};
    int64_t timeout_ms;
    if (!connect_read_timeout(call, &timeout_ms, err) || !e2b_watch_begin(call, &watch, err))
        return false;
    call->patience.deadline = timeout_ms ? clock_after(timeout_ms) : CLOCK_NEVER;
    call->patience.keep_alive = keep_alive;
    call->patience.context = call;
    return e2b_watch_run(&watch, err);
}

const struct route e2b_filesystem_routes[] = {
    {"POST", "/filesystem.Filesystem/Stat", stat_file, .needs = PERMISSION_USE},
    {"POST", "/filesystem.Filesystem/MakeDir", make_folder, .needs = PERMISSION_USE},
    {"POST", "/filesystem.Filesystem/Move", move, .needs = PERMISSION_USE},
    {"POST", "/filesystem.Filesystem/Remove", remove_file, .needs = PERMISSION_USE},
    {"POST", "/filesystem.Filesystem/ListDir", list_folder, .needs = PERMISSION_USE},
    {"POST", "/filesystem.Filesystem/WatchDir", watch_folder, .needs = PERMISSION_USE},
    {NULL},
};
