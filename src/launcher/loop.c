#include "launcher/loop.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/text.h"
#include "launcher/folder.h"

#define FIRST_INDEX 16384U
#define INDEX_COUNT 8192U
#define MAX_ATTEMPTS 64U
#define MAX_REMOVERS 32

static bool try_index(int control, unsigned index, const struct loop_config *config, struct loop *loop)
{
    snprintf(loop->path, sizeof(loop->path), "/dev/loop%u", index);
    if (ioctl(control, LOOP_CTL_ADD, index) < 0 && errno != EEXIST)
        return false;
    AUTO_FD fd = open(loop->path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, LOOP_CONFIGURE, config) < 0)
        return false;
    loop->fd = TAKE_FD(fd);
    return true;
}

bool loop_attach(int file, unsigned preferred, struct loop *loop, struct error *err)
{
    AUTO_FD control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    if (control < 0) {
        error_fill(err, ERROR_ISOLATION_UNAVAILABLE, "opening /dev/loop-control: %m");
        return error_hint(err, "A sandbox's disk needs loop devices: run `modprobe loop`.");
    }
    const struct loop_config config = {
        .fd = (unsigned)file,
        .block_size = 4096,
        .info.lo_flags = LO_FLAGS_AUTOCLEAR,
    };
    /* A device may still be held by the sandbox that last had it, or be going in another launcher's sweep.
     * The steps are long and odd, to leave a crowded stretch at once and never come back to a number. */
    for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (try_index(control, FIRST_INDEX + ((preferred + attempt * 4099) % INDEX_COUNT), &config, loop))
            return true;
        if (errno != EBUSY && errno != ENXIO && errno != ENOENT)
            break;
    }
    error_fill_errno(err, "setting up %s", loop->path);
    return error_hint(err, "In a container, Sandpen needs the host's /dev.");
}

void loop_bypass_cache(const struct loop *loop, int file)
{
    /* A file system without direct I/O only costs memory that the kernel can take back. */
    if (ioctl(loop->fd, LOOP_SET_DIRECT_IO, 1UL) == 0)
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
}

void loop_sweep(void)
{
    AUTO_FD control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    AUTO_DIR devices = opendir("/sys/block");
    int removers = 0;
    for (const char *name; control >= 0 && (name = folder_next(devices));) {
        uint64_t index;
        if (!text_starts_with(name, "loop")
            || !text_parse_number(name + strlen("loop"), 10, FIRST_INDEX + INDEX_COUNT - 1, &index)
            || index < FIRST_INDEX)
            continue;
        AUTO_FREE char *binding = memory_format("/sys/block/%s/loop", name);
        if (access(binding, F_OK) == 0)
            continue;
        /* A removal mostly waits, so many go on at once. The kernel refuses one that has come into use. */
        if (removers == MAX_REMOVERS && wait(NULL) > 0)
            removers--;
        pid_t pid = fork();
        if (pid == 0)
            _exit(ioctl(control, LOOP_CTL_REMOVE, index) < 0);
        removers += pid > 0;
    }
    while (removers > 0 && wait(NULL) > 0)
        removers--;
}
