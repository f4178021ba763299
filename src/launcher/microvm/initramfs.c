/* The format is cpio's "newc": Documentation/driver-api/early-userspace/buffer-format.rst in Linux. */
#include "launcher/microvm/initramfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/memory.h"
#include "launcher/folder.h"
#include "launcher/image.h"
#include "launcher/isolation.h"
#include "wire/boot.h"

#define MAX_FILE (32 * MIB)

static void put_padded(struct buffer *out, const void *data, size_t length)
{
    buffer_put(out, data, length);
    while (out->length % 4 != 0)
        buffer_put_u8(out, 0);
}

static void put_entry(struct buffer *out, const char *name, mode_t mode, struct bytes content)
{
    /* Inode, mode, user, group, links, time, size, four device numbers, the name's size, checksum. */
    const size_t fields[] = {0, mode, 0, 0, 1, 0, content.length, 0, 0, 0, 0, strlen(name) + 1, 0};
    buffer_put_text(out, "070701");
    for (size_t i = 0; i < COUNT(fields); i++)
        buffer_put_format(out, "%08zx", fields[i]);
    put_padded(out, name, strlen(name) + 1);
    put_padded(out, content.data, content.length);
}

static bool put_file(struct buffer *out, const char *name, const char *path, struct error *err)
{
    AUTO_BUFFER content = {0};
    if (!io_read_file(AT_FDCWD, path, MAX_FILE, &content, err))
        return false;
    put_entry(out, name, S_IFREG | 0555, buffer_bytes(&content));
    return true;
}

bool initramfs_put(struct buffer *out, uint64_t kernel, struct error *err)
{
    AUTO_FREE char *program = memory_format("/proc/self/fd/%d", isolation_guest_program());
    AUTO_FREE char *agent = memory_format("/proc/self/fd/%d", isolation_agent_program());
    AUTO_FREE char *root = image_stock_root_path(kernel);
    AUTO_FREE char *folder = memory_format("%s/" BOOT_MODULES, root);
    AUTO_DIR modules = opendir(folder);
    if (!modules)
        return error_errno(err, "listing %s", folder);
    if (!put_file(out, BOOT_PROGRAM, program, err) || !put_file(out, BOOT_AGENT, agent, err))
        return false;
    put_entry(out, BOOT_MODULES, S_IFDIR | 0755, bytes_of_text(""));
    for (const char *module; (module = folder_next(modules));) {
        AUTO_FREE char *name = memory_format(BOOT_MODULES "/%s", module);
        AUTO_FREE char *path = memory_format("%s/%s", root, name);
        if (!put_file(out, name, path, err))
            return false;
    }
    put_entry(out, "TRAILER!!!", 0, bytes_of_text(""));
    return true;
}
