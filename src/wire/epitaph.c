#include "wire/epitaph.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/id.h"
#include "base/io.h"
#include "base/memory.h"

#define FORMAT 1
#define KEPT_SECONDS ((time_t)365 * 86400)

bool epitaph_prepare(struct error *err)
{
    if (!io_make_folder(AT_FDCWD, EPITAPH_FOLDER, 0711, err))
        return false;
    DIR *folder = opendir(EPITAPH_FOLDER);
    if (!folder)
        return error_errno(err, "opening " EPITAPH_FOLDER);
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        AUTO_FREE char *path = memory_format(EPITAPH_FOLDER "/%s", entry->d_name);
        if (lstat(path, &status) == 0 && status.st_mtime < time(NULL) - KEPT_SECONDS)
            unlink(path);
    }
    closedir(folder);
    return true;
}

bool epitaph_write(uint64_t sandbox, struct epitaph epitaph, struct error *err)
{
    AUTO_BUFFER content = {0};
    buffer_put_u8(&content, FORMAT);
    buffer_put_u64(&content, epitaph.ended_at);
    buffer_put_u64(&content, epitaph.cpu_ms);
    return io_write_file(AT_FDCWD, id_text(EPITAPH_FOLDER "/", sandbox).text, 0644, buffer_bytes(&content),
                         err);
}

bool epitaph_read(uint64_t sandbox, struct epitaph *epitaph)
{
    struct error ignored;
    AUTO_BUFFER content = {0};
    if (!io_read_file(AT_FDCWD, id_text(EPITAPH_FOLDER "/", sandbox).text, KIB, &content, &ignored))
        return false;
    struct reader reader = {buffer_bytes(&content)};
    uint8_t format = reader_u8(&reader);
    epitaph->ended_at = reader_u64(&reader);
    epitaph->cpu_ms = reader_u64(&reader);
    return format == FORMAT && !reader.failed;
}
