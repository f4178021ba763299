#include "guest/volumes.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include <linux/fs.h>

#include "base/memory.h"
#include "guest/boot.h"
#include "wire/boot.h"
#include "wire/mounts.h"

static int writable_roots[LAUNCH_MAX_VOLUMES];
static size_t writable_count;

static bool mount_one(size_t slot, const char *path, bool writable, struct failure *failure)
{
    struct error err;
    AUTO_FREE char *serial = memory_format(BOOT_VOLUME_SERIAL, slot);
    AUTO_FREE char *device = boot_find_disk(serial, &err);
    if (!device)
        return failure_set(failure, ENODEV, "%s", serial);
    AUTO_FD folder = mounts_open_folder(path);
    if (folder < 0
        || mount(device, path, "ext4", MS_NOSUID | MS_NODEV | (writable ? 0 : MS_RDONLY),
                 "discard,noinit_itable,errors=remount-ro")
               < 0)
        return failure_errno(failure, path);
    if (!writable || writable_count == LAUNCH_MAX_VOLUMES)
        return true;
    return (writable_roots[writable_count++] = open(path, O_RDONLY | O_CLOEXEC)) >= 0
           || failure_errno(failure, path);
}

bool volumes_mount(struct bytes payload, struct failure *failure)
{
    struct mounts mounts;
    if (!mounts_get(payload, &mounts))
        return failure_set(failure, EPROTO, "the request");
    for (size_t slot = 0; boot_cgroup() >= 0 && slot < mounts.count; slot++)
        if (!mount_one(slot, mounts.at[slot].path, mounts.at[slot].writable, failure))
            return false;
    return true;
}

/* A freeze leaves the journal empty, as unmounting would, and does not mind files that are open. */
bool volumes_freeze(bool frozen)
{
    int failed = 0;
    for (size_t i = 0; i < writable_count; i++)
        if (ioctl(writable_roots[i], frozen ? FIFREEZE : FITHAW, 0) < 0 && errno != (frozen ? EBUSY : EINVAL))
            failed = errno;
    errno = failed;
    return failed == 0;
}

void volumes_close(void)
{
    if (writable_count > 0)
        kill(-1, SIGKILL);
    volumes_freeze(true);
}
