#include "guest/path.h"

#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"

static void append_parts(struct buffer *out, const char *path)
{
    while (*path) {
        size_t length = strcspn(path, "/");
        if (length > 1 || (length == 1 && path[0] != '.')) {
            buffer_put_u8(out, '/');
            buffer_put(out, path, length);
        }
        path += length + (path[length] == '/');
    }
}

char *path_resolve(const char *path, const char *home, struct failure *failure)
{
    AUTO_BUFFER resolved = {0};
    bool at_home = text_equal(path, "~") || text_starts_with(path, "~/");
    if (path[0] != '/')
        append_parts(&resolved, at_home ? home : PATH_WORKSPACE);
    append_parts(&resolved, at_home ? path + 1 : path);
    if (resolved.length > MESSAGE_MAX_PATH) {
        failure_set(failure, ENAMETOOLONG, "%s", path);
        return NULL;
    }
    return memory_format("%s", resolved.length > 0 ? buffer_text(&resolved) : "/");
}

char *path_join(const char *folder, const char *relative)
{
    bool separate = folder[0] && relative[0] && !text_equal(folder, "/");
    return memory_format("%s%s%s", folder, separate ? "/" : "", relative);
}

char *path_parent(const char *absolute)
{
    size_t length = (size_t)(strrchr(absolute, '/') - absolute);
    return memory_copy(absolute, MAX(length, 1));
}

bool path_names_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *last = slash ? slash + 1 : path;
    return last[0] == '\0' || text_equal(last, ".") || text_equal(last, "..");
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* `in_the_way` is the error for something at the whole path that is not a folder. */
static bool make_folders(const char *absolute, int in_the_way, struct failure *failure)
{
    if (is_folder(absolute))
        return true;
    for (const char *end = absolute; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *folder = memory_copy(absolute, (size_t)(end - absolute));
        if (mkdir(folder, 0777) == 0)
            continue;
        if (errno != EEXIST)
            return failure_errno(failure, folder);
        if (!is_folder(folder))
            return failure_set(failure, *end ? ENOTDIR : in_the_way, "%s", folder);
    }
    return true;
}

bool path_make_folders(const char *absolute, struct failure *failure)
{
    return make_folders(absolute, EEXIST, failure);
}

bool path_make_parents(const char *absolute, struct failure *failure)
{
    AUTO_FREE char *parent = path_parent(absolute);
    return make_folders(parent, ENOTDIR, failure);
}
