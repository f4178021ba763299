#include "guest/tree.h"

#include <fcntl.h>
#include <string.h>

#include "base/memory.h"
#include "guest/entry.h"
#include "guest/path.h"
#include "guest/staging.h"

static bool send_item(struct channel *channel, struct walk_item item, struct failure *failure)
{
    if (!S_ISREG(item.status.st_mode))
        return entry_send(channel, &item, failure);
    AUTO_FD fd = entry_open_file(&item, failure);
    if (fd < 0)
        return failure->number == ENOENT && item.relative[0];
    uint64_t missing = (uint64_t)item.status.st_size;
    if (!entry_send(channel, &item, failure)
        || !entry_send_content(channel, fd, &missing, item.absolute, failure))
        return false;
    return missing == 0 || failure_set(failure, EBUSY, "%s shrank while it was read", item.absolute);
}

static bool send_visited(struct walk *walk, const struct walk_item *item, struct failure *failure)
{
    return send_item(walk->context, *item, failure);
}

bool tree_send(const struct file_call *call, struct failure *failure)
{
    struct walk_item root;
    if (!entry_find(call->path, true, &root, failure))
        return false;
    root.relative = "";
    if (!S_ISDIR(root.status.st_mode))
        return entry_require_file(&root.status, call->path, failure)
               && send_item(call->channel, root, failure);
    struct walk walk = {call->path, UINT32_MAX, .visit = send_visited, .context = call->channel};
    return send_item(call->channel, root, failure) && walk_run(&walk, failure);
}

/* A folder that the upload made. Its mode and time are set last, when nothing more is put into it. */
struct new_folder {
    struct new_folder *previous;
    char *path;
    mode_t mode;
    int64_t modified_ms;
};

struct upload {
    const struct file_call *call;
    struct buffer storage;
    struct new_folder *folders;
};

static bool malformed(struct failure *failure)
{
    return failure_set(failure, EPROTO, "the uploaded tree");
}

static bool receive_folder(struct upload *upload, const char *path, const struct message_entry *entry,
                           struct failure *failure)
{
    if (mkdir(path, entry->mode | S_IRWXU) < 0)
        return path_make_folders(path, failure);
    struct new_folder *folder = NEW(struct new_folder);
    *folder =
        (struct new_folder){upload->folders, memory_format("%s", path), entry->mode, entry->modified_ms};
    upload->folders = folder;
    return true;
}

static void finish_folders(struct upload *upload)
{
    while (upload->folders) {
        AUTO_FREE struct new_folder *folder = upload->folders;
        AUTO_FREE char *path = folder->path;
        upload->folders = folder->previous;
        AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
            continue;
        futimens(fd, entry_times(folder->modified_ms).pair);
        fchmod(fd, folder->mode);
    }
}

static bool receive_link(const char *path, const struct message_entry *entry, struct failure *failure)
{
    if (symlink(entry->target, path) < 0
        && (errno != EEXIST || unlink(path) < 0 || symlink(entry->target, path) < 0))
        return failure_errno(failure, path);
    utimensat(AT_FDCWD, path, entry_times(entry->modified_ms).pair, AT_SYMLINK_NOFOLLOW);
    return true;
}

/* The entry's strings do not outlast the first message that this reads. */
static bool receive_file(struct upload *upload, const char *path, const struct message_entry *entry,
                         struct failure *failure)
{
    struct staging_options options = {entry->mode, entry->modified_ms, .mode_is_optional = true,
                                      .displace = entry->path[0] != '\0'};
    AUTO(staging) staging = staging_new(path, options, failure);
    if (!staging)
        return false;
    struct frame message;
    for (uint64_t missing = entry->size; missing > 0; missing -= message.payload.length) {
        if (!channel_await(upload->call->channel, &upload->storage, &message, failure))
            return false;
        if (message.type != MESSAGE_DATA || message.payload.length > missing)
            return malformed(failure);
        if (!staging_write(staging, message.payload, failure))
            return false;
    }
    return staging_commit(staging, failure);
}

static bool receive_entry(struct upload *upload, struct bytes payload, bool first, struct failure *failure)
{
    struct message_entry entry;
    if (!message_get_entry(payload, &entry)
        || (first ? entry.path[0] != '\0' : !message_path_descends(entry.path)))
        return malformed(failure);
    AUTO_FREE char *path = path_join(upload->call->path, entry.path);
    if (first && entry.type != ENTRY_DIRECTORY && path_names_folder(upload->call->request.path))
        return failure_set(failure, EISDIR, "%s", path);
    if (!path_make_parents(path, failure))
        return false;
    switch (entry.type) {
    case ENTRY_DIRECTORY:
        return receive_folder(upload, path, &entry, failure);
    case ENTRY_SYMLINK:
        return receive_link(path, &entry, failure);
    case ENTRY_FILE:
        return receive_file(upload, path, &entry, failure);
    default:
        return true;
    }
}

static bool receive_entries(struct upload *upload, struct failure *failure)
{
    for (bool first = true;; first = false) {
        struct frame message;
        if (!channel_await(upload->call->channel, &upload->storage, &message, failure))
            return false;
        if (message.type != MESSAGE_ENTRY)
            return (message.type == MESSAGE_END && !first) || malformed(failure);
        if (!receive_entry(upload, message.payload, first, failure))
            return false;
    }
}

bool tree_receive(const struct file_call *call, struct failure *failure)
{
    struct upload upload = {.call = call};
    bool received = receive_entries(&upload, failure);
    finish_folders(&upload);
    buffer_free(&upload.storage);
    return received;
}
