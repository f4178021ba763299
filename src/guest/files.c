#include "guest/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "guest/account.h"
#include "guest/archive.h"
#include "guest/details.h"
#include "guest/entry.h"
#include "guest/path.h"
#include "guest/staging.h"
#include "guest/tree.h"
#include "guest/watch.h"
#include "guest/worker.h"

static bool describe(const struct file_call *call, const char *path, bool follow, struct failure *failure)
{
    struct walk_item item;
    return entry_find(path, follow, &item, failure)
           && entry_send_as_asked(call->channel, &item, call->request.flags, failure);
}

static bool serve_read(const struct file_call *call, struct failure *failure)
{
    struct walk_item item;
    AUTO_FD fd = entry_find(call->path, true, &item, failure) ? entry_open_file(&item, failure) : -1;
    if (fd < 0)
        return false;
    /* EINVAL is an offset past the largest possible file. */
    if (call->request.offset > 0 && lseek(fd, (off_t)call->request.offset, SEEK_SET) < 0)
        return errno == EINVAL || failure_errno(failure, call->path);
    uint64_t length = call->request.length;
    return entry_send_content(call->channel, fd, &length, call->path, failure);
}

static bool serve_write(const struct file_call *call, struct failure *failure)
{
    if (path_names_folder(call->request.path))
        return failure_set(failure, EISDIR, "%s", call->path);
    if (!path_make_parents(call->path, failure))
        return false;
    int64_t mode = call->request.flags & FILE_SET_MODE ? (int64_t)call->request.mode : STAGING_KEEP;
    AUTO(staging) staging = staging_new(call->path, (struct staging_options){mode, STAGING_KEEP}, failure);
    AUTO_BUFFER storage = {0};
    for (struct frame message; staging && channel_await(call->channel, &storage, &message, failure);) {
        if (message.type == MESSAGE_END)
            return staging_commit(staging, failure)
                   && (!(call->request.flags & FILE_SET_ATTRIBUTES)
                       || details_set_attributes(call->path, call->request.other, failure))
                   && describe(call, call->path, true, failure);
        if (message.type != MESSAGE_DATA)
            return failure_set(failure, EPROTO, "the upload");
        if (!staging_write(staging, message.payload, failure))
            break;
    }
    return false;
}

static bool serve_stat(const struct file_call *call, struct failure *failure)
{
    return describe(call, call->path, call->request.flags & FILE_FOLLOW, failure);
}

struct listing {
    struct channel *channel;
    uint64_t room;
    uint32_t flags;
};

static bool list_item(struct walk *walk, const struct walk_item *item, struct failure *failure)
{
    struct listing *listing = walk->context;
    walk->stopped = --listing->room == 0;
    return entry_send_as_asked(listing->channel, item, listing->flags, failure);
}

static bool serve_list(const struct file_call *call, struct failure *failure)
{
    struct listing listing = {call->channel, call->request.length, call->request.flags};
    struct walk walk = {
        .root = call->path,
        .depth = call->request.depth,
        .after = call->request.other,
        .lenient = true,
        .visit = list_item,
        .context = &listing,
        .stopped = listing.room == 0,
    };
    return describe(call, call->path, true, failure) && walk_run(&walk, failure);
}

static bool serve_mkdir(const struct file_call *call, struct failure *failure)
{
    if (!path_make_folders(call->path, failure))
        return false;
    if ((call->request.flags & FILE_SET_MODE) && chmod(call->path, call->request.mode) < 0)
        return failure_errno(failure, call->path);
    return describe(call, call->path, true, failure);
}

static bool unlink_item(const struct walk_item *item, struct failure *failure)
{
    return unlinkat(item->folder, item->name, S_ISDIR(item->status.st_mode) ? AT_REMOVEDIR : 0) == 0
           || errno == ENOENT || failure_errno(failure, item->absolute);
}

static bool remove_unless_folder(struct walk *walk, const struct walk_item *item, struct failure *failure)
{
    (void)walk;
    return S_ISDIR(item->status.st_mode) || unlink_item(item, failure);
}

static bool remove_folder(struct walk *walk, const struct walk_item *item, struct failure *failure)
{
    (void)walk;
    return unlink_item(item, failure);
}

static bool serve_remove(const struct file_call *call, struct failure *failure)
{
    struct walk_item item;
    if (!entry_find(call->path, false, &item, failure))
        return false;
    /* rmdir's other objections, such as to "/" or "..", come before anything inside is lost. */
    if (unlink_item(&item, failure))
        return true;
    if (failure->number != ENOTEMPTY || !(call->request.flags & FILE_RECURSIVE)
        || path_names_folder(call->path))
        return false;
    struct walk walk = {call->path, UINT32_MAX, .lenient = true, .visit = remove_unless_folder,
                        .leave = remove_folder};
    return walk_run(&walk, failure) && unlink_item(&item, failure);
}

static bool serve_rename(const struct file_call *call, struct failure *failure)
{
    struct walk_item item;
    AUTO_FREE char *to = path_resolve(call->request.other, call->home, failure);
    if (!to || !entry_find(call->path, false, &item, failure))
        return false;
    if (!S_ISDIR(item.status.st_mode) && path_names_folder(call->request.other))
        return failure_set(failure, EISDIR, "%s", to);
    if (!path_make_parents(to, failure))
        return false;
    if (rename(call->path, to) < 0)
        return failure_set(failure, errno, "%s to %s", call->path, to);
    return describe(call, to, false, failure);
}

static bool (*const handlers[])(const struct file_call *, struct failure *) = {
    [REQUEST_READ] = serve_read,         [REQUEST_WRITE] = serve_write,    [REQUEST_STAT] = serve_stat,
    [REQUEST_LIST] = serve_list,         [REQUEST_MKDIR] = serve_mkdir,    [REQUEST_REMOVE] = serve_remove,
    [REQUEST_RENAME] = serve_rename,     [REQUEST_WATCH] = watch_serve,    [REQUEST_READ_TREE] = tree_send,
    [REQUEST_WRITE_TREE] = tree_receive, [REQUEST_ARCHIVE] = archive_send,
};

bool files_serves(uint8_t request_type)
{
    return request_type < COUNT(handlers) && handlers[request_type];
}

static bool serve(const struct frame *request, struct channel *channel, struct failure *failure)
{
    struct file_call call = {.channel = channel};
    if (!message_get_file_request(request->payload, &call.request))
        return failure_set(failure, EPROTO, "the request");
    AUTO(account) account = account_find(call.request.user, failure);
    if (!account || !account_act_as(account, failure)
        || ((call.request.flags & FILE_ANYWHERE) && !account_override_permissions(failure)))
        return false;
    AUTO_FREE char *path = path_resolve(call.request.path, account->home, failure);
    call.path = path;
    call.home = account->home;
    return path && handlers[request->type](&call, failure);
}

bool files_dispatch(const struct frame *request, struct channel *channel, struct failure *failure)
{
    pid_t pid = worker_fork(channel, -1, failure);
    if (pid != 0)
        return pid > 0;
    bool served = serve(request, channel, failure);
    /* Through the door, EAGAIN means the process limit, not a file that is leased or has nothing to read. */
    if (!served && failure->number == EAGAIN)
        failure->number = EBUSY;
    worker_finish(channel, served ? NULL : failure);
}
