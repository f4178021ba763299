#include "launcher/microvm/pages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"

/* Documentation/admin-guide/mm/pagemap.rst in Linux. */
#define PAGE_PRESENT ((uint64_t)1 << 63)
#define PAGE_SWAPPED ((uint64_t)1 << 62)
#define PAGE_OF_FILE ((uint64_t)1 << 61)

#define BATCH_PAGES 1024

struct copy {
    pid_t pid;
    uintptr_t address;
    int file;
    size_t page;
    uint8_t *content; /* room for a batch */
};

static bool is_own(uint64_t entry)
{
    return (entry & (PAGE_PRESENT | PAGE_SWAPPED)) && !(entry & PAGE_OF_FILE);
}

static bool is_zero(const uint8_t *page, size_t size)
{
    return page[0] == 0 && memcmp(page, page + 1, size - 1) == 0;
}

/* These two fail with errno. */
static bool put_piece(int file, const uint8_t *data, size_t offset, size_t length, bool zero)
{
    if (zero)
        return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)length) == 0;
    return lseek(file, (off_t)offset, SEEK_SET) >= 0 && io_write_all(file, data, length, CLOCK_NEVER);
}

static bool copy_run(const struct copy *copy, size_t offset, size_t length)
{
    struct iovec here = {copy->content, length};
    struct iovec there = {(void *)(copy->address + offset), length}; // NOLINT(performance-no-int-to-ptr)
    errno = EFAULT;
    if (process_vm_readv(copy->pid, &here, 1, &there, 1, 0) != (ssize_t)length)
        return false;
    for (size_t start = 0, end = 0; start < length; start = end) {
        bool zero = is_zero(copy->content + start, copy->page);
        while (end < length && is_zero(copy->content + end, copy->page) == zero)
            end += copy->page;
        if (!put_piece(copy->file, copy->content + start, offset + start, end - start, zero))
            return false;
    }
    return true;
}

bool pages_save_changed(pid_t pid, uintptr_t address, size_t length, int file, struct error *err)
{
    size_t page = (size_t)getpagesize();
    AUTO_FREE uint8_t *content = memory_zeroed(BATCH_PAGES, page);
    AUTO_FREE char *path = memory_format("/proc/%d/pagemap", pid);
    AUTO_FD map = open(path, O_RDONLY | O_CLOEXEC);
    const struct copy copy = {pid, address, file, page, content};
    for (size_t offset = 0; offset < length; offset += BATCH_PAGES * page) {
        uint64_t entries[BATCH_PAGES];
        size_t count = MIN(BATCH_PAGES, (length - offset) / page);
        off_t first = (off_t)((address + offset) / page * sizeof(entries[0]));
        if (map < 0
            || pread(map, entries, count * sizeof(entries[0]), first)
                   != (ssize_t)(count * sizeof(entries[0])))
            return error_errno(err, "reading %s", path);
        for (size_t start = 0; start < count; start++) {
            size_t end = start;
            while (end < count && is_own(entries[end]))
                end++;
            if (end > start && !copy_run(&copy, offset + (start * page), (end - start) * page))
                return error_set(err, errno == ENOSPC ? ERROR_NO_CAPACITY : ERROR_INTERNAL,
                                 "saving memory: %m");
            start = end;
        }
    }
    return true;
}
