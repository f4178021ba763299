#include "guest/details.h"

#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "guest/account.h"
#include "wire/message.h"

/* Where E2B's own sandboxes keep them, so that programs written for those find them. */
#define PREFIX "user.e2b."

/* Names with a NUL after each. */
static void list_names(const char *path, struct buffer *names)
{
    ssize_t length = listxattr(path, NULL, 0);
    if (length > 0)
        length = listxattr(path, (char *)buffer_reserve(names, XATTR_LIST_MAX), XATTR_LIST_MAX);
    if (length > 0)
        buffer_commit(names, (size_t)length);
}

static void put_attributes(struct buffer *lines, const char *path)
{
    AUTO_BUFFER names = {0};
    list_names(path, &names);
    for (size_t at = 0; at < names.length; at += strlen(buffer_text(&names) + at) + 1) {
        const char *name = buffer_text(&names) + at;
        char value[MESSAGE_MAX_ATTRIBUTES + 1] = "";
        ssize_t length = text_starts_with(name, PREFIX) ? getxattr(path, name, value, sizeof(value) - 1) : -1;
        if (length < 0 || strcspn(value, "\n") != (size_t)length || strpbrk(name, "=\n"))
            continue;
        AUTO_FREE char *line = memory_format("%s=%s\n", name + strlen(PREFIX), value);
        if (lines->length + strlen(line) <= MESSAGE_MAX_ATTRIBUTES)
            buffer_put_text(lines, line);
    }
}

static int64_t seconds_of(struct timespec time)
{
    return MAX(MIN(time.tv_sec, INT64_MAX / CLOCK_SECOND), 0);
}

void details_put(struct buffer *out, const struct walk_item *item)
{
    const struct stat *status = &item->status;
    AUTO_FREE char *owner = account_name_of(ACCOUNT_USERS, status->st_uid);
    AUTO_FREE char *group = account_name_of(ACCOUNT_GROUPS, status->st_gid);
    AUTO_FREE char *real_path = S_ISLNK(status->st_mode) ? realpath(item->absolute, NULL) : NULL;
    AUTO_BUFFER attributes = {0};
    put_attributes(&attributes, item->absolute);
    message_put_details(out, &(struct message_details){owner, group, real_path, buffer_text(&attributes),
                                                       status->st_uid, status->st_gid,
                                                       seconds_of(status->st_atim) * CLOCK_SECOND,
                                                       seconds_of(status->st_ctim) * CLOCK_SECOND});
}

bool details_set_attributes(const char *path, const char *lines, struct failure *failure)
{
    AUTO_BUFFER names = {0};
    list_names(path, &names);
    for (size_t at = 0; at < names.length; at += strlen(buffer_text(&names) + at) + 1)
        if (text_starts_with(buffer_text(&names) + at, PREFIX)
            && removexattr(path, buffer_text(&names) + at) < 0)
            return failure_set(failure, errno, "the metadata of %s", path);
    AUTO_FREE char *copy = memory_format("%s", lines);
    for (char *rest = copy, *value; (value = strsep(&rest, "\n"));) {
        AUTO_FREE char *name = memory_format(PREFIX "%s", strsep(&value, "="));
        if (value && setxattr(path, name, value, strlen(value), 0) < 0)
            return failure_set(failure, errno, "the metadata of %s", path);
    }
    return true;
}
