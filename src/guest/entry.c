#include "guest/entry.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/io.h"
#include "guest/details.h"

#define NANOSECONDS_PER_MS 1000000

struct entry_times entry_times(int64_t modified_ms)
{
    int64_t rest = (modified_ms % CLOCK_SECOND + CLOCK_SECOND) % CLOCK_SECOND;
    time_t seconds = modified_ms / CLOCK_SECOND - (modified_ms < 0 && rest > 0);
    return (struct entry_times){{{.tv_nsec = UTIME_OMIT}, {seconds, rest * NANOSECONDS_PER_MS}}};
}

bool entry_require_file(const struct stat *status, const char *path, struct failure *failure)
{
    if (S_ISDIR(status->st_mode))
        return failure_set(failure, EISDIR, "%s", path);
    return S_ISREG(status->st_mode) || failure_set(failure, EINVAL, "%s is not a regular file", path);
}

int entry_open_file(struct walk_item *item, struct failure *failure)
{
    /* Before as well as after, because merely opening a FIFO or a device has effects. */
    if (!entry_require_file(&item->status, item->absolute, failure))
        return -1;
    int follow = item->folder == AT_FDCWD ? 0 : O_NOFOLLOW;
    AUTO_FD fd = openat(item->folder, item->name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | follow);
    if (fd < 0 || fstat(fd, &item->status) < 0) {
        failure_errno(failure, item->absolute);
        return -1;
    }
    return entry_require_file(&item->status, item->absolute, failure) ? TAKE_FD(fd) : -1;
}

bool entry_find(const char *path, bool follow, struct walk_item *item, struct failure *failure)
{
    *item = (struct walk_item){AT_FDCWD, path, path, path};
    return fstatat(AT_FDCWD, path, &item->status, follow ? 0 : AT_SYMLINK_NOFOLLOW) == 0
           || failure_errno(failure, path);
}

static uint8_t type_of(mode_t mode)
{
    if (S_ISREG(mode))
        return ENTRY_FILE;
    if (S_ISDIR(mode))
        return ENTRY_DIRECTORY;
    return S_ISLNK(mode) ? ENTRY_SYMLINK : ENTRY_OTHER;
}

bool entry_send(struct channel *channel, const struct walk_item *item, struct failure *failure)
{
    return entry_send_as_asked(channel, item, 0, failure);
}

bool entry_send_as_asked(struct channel *channel, const struct walk_item *item, uint32_t flags,
                         struct failure *failure)
{
    const struct stat *status = &item->status;
    AUTO_BUFFER target = {0};
    if (S_ISLNK(status->st_mode)) {
        char *room = (char *)buffer_reserve(&target, MESSAGE_MAX_PATH);
        ssize_t length = readlinkat(item->folder, item->name, room, MESSAGE_MAX_PATH);
        buffer_commit(&target, length > 0 ? (size_t)length : 0);
    }
    /* tmpfs takes any time at all. */
    const int64_t furthest = INT64_MAX / CLOCK_SECOND - 1;
    int64_t seconds = MAX(MIN(status->st_mtim.tv_sec, furthest), -furthest);
    struct message_entry entry = {
        .path = item->relative,
        .target = buffer_text(&target),
        .type = type_of(status->st_mode),
        .mode = status->st_mode & 07777,
        .size = (uint64_t)status->st_size,
        .modified_ms = seconds * CLOCK_SECOND + status->st_mtim.tv_nsec / NANOSECONDS_PER_MS,
    };
    AUTO_BUFFER payload = {0};
    message_put_entry(&payload, &entry);
    if (flags & FILE_DETAILS)
        details_put(&payload, item);
    return channel_send(channel, MESSAGE_ENTRY, buffer_bytes(&payload), failure);
}

bool entry_send_content(struct channel *channel, int fd, uint64_t *length, const char *path,
                        struct failure *failure)
{
    AUTO_BUFFER chunk = {0};
    for (; *length > 0; buffer_clear(&chunk)) {
        ssize_t count = io_read_into(fd, &chunk, MIN(*length, MESSAGE_MAX_DATA));
        if (count <= 0)
            return count == 0 || failure_errno(failure, path);
        if (!channel_send(channel, MESSAGE_DATA, buffer_bytes(&chunk), failure))
            return false;
        *length -= chunk.length;
    }
    return true;
}
