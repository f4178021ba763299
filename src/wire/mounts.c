#include "wire/mounts.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/memory.h"

void mounts_put(struct buffer *out, const struct mounts *mounts)
{
    buffer_put_u8(out, (uint8_t)mounts->count);
    for (size_t i = 0; i < mounts->count; i++) {
        buffer_put_string(out, mounts->at[i].path);
        buffer_put_u8(out, mounts->at[i].writable);
    }
}

bool mounts_get(struct bytes payload, struct mounts *mounts)
{
    struct reader reader = {payload};
    struct mounts got = {reader_u8(&reader)};
    if (reader.failed || got.count > LAUNCH_MAX_VOLUMES)
        return false;
    for (size_t i = 0; i < got.count; i++) {
        got.at[i].path = reader_string(&reader, MOUNTS_MAX_PATH);
        got.at[i].writable = reader_u8(&reader) != 0;
        if (reader.failed || got.at[i].path[0] != '/')
            return false;
    }
    *mounts = got;
    return true;
}

int mounts_open_folder(const char *path)
{
    const struct open_how how = {O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    AUTO_FREE char *parts = memory_format("%s", path);
    AUTO_FD folder = open("/", (int)how.flags);
    for (char *rest, *name = strtok_r(parts, "/", &rest); name && folder >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        AUTO_FD parent = TAKE_FD(folder);
        if (mkdirat(parent, name, 0755) == 0 || errno == EEXIST)
            folder = (int)syscall(SYS_openat2, parent, name, &how, sizeof(how));
    }
    return TAKE_FD(folder);
}
