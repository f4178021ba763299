/* sandpen-memory.so, which QEMU is started with.
 *
 * QEMU leaves a guest's memory out of a migration only if that is a file which it maps shared and writable.
 * So it is given an empty file, and when it maps that, it gets private memory instead, which begins as the
 * saved machine's. It never has a way to write to that machine's file, and the pages that it has changed are
 * exactly those that are its own. */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "launcher/microvm/plan.h"

/* Bounds the number of mappings, and leaves the gaps fit for huge pages. */
#define GRAIN ((off_t)(2 * MIB))

static void *map(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (void *)syscall(SYS_mmap, address, length, (long)protection, (long)flags, (long)fd, offset);
}

/* The file's holes stay anonymous: a write to a mapped hole would take a page of the cache as well. */
static bool lay_saved_memory(uint8_t *memory, off_t size, int protection, int flags)
{
    struct stat saved;
    if (fstat(QEMU_FD_MEMORY, &saved) < 0)
        return false;
    for (off_t at = 0; S_ISREG(saved.st_mode) && at < size;) {
        off_t data = lseek(QEMU_FD_MEMORY, at, SEEK_DATA);
        off_t hole = data < 0 ? -1 : lseek(QEMU_FD_MEMORY, data, SEEK_HOLE);
        if (hole < 0)
            return false;
        off_t start = MIN(data / GRAIN * GRAIN, size);
        at = MIN(roundup(hole, GRAIN), size);
        if (at > start
            && map(memory + start, (size_t)(at - start), protection, flags, QEMU_FD_MEMORY, start)
                   == MAP_FAILED)
            return false;
    }
    return close(QEMU_FD_MEMORY) == 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
    struct stat file;
    struct stat decoy;
    if (!(flags & MAP_SHARED) || !(flags & MAP_FIXED) || fstat(fd, &file) < 0
        || stat("/" QEMU_MEMORY, &decoy) < 0 || file.st_dev != decoy.st_dev || file.st_ino != decoy.st_ino)
        return map(address, length, protection, flags, fd, offset);

    int own = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
    bool mapped = map(address, length, protection, own | MAP_ANONYMOUS, -1, 0) != MAP_FAILED
                  && lay_saved_memory(address, (off_t)length, protection, own);
    return mapped ? address : MAP_FAILED;
}
