#include "guest/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "guest/path.h"

/* Where a walk is. `after` is what remains of the walk's own below this folder, or "". */
struct place {
    int folder;
    const char *relative;
    const char *after;
    uint32_t depth;
};

static bool walk_folder(struct walk *walk, struct place place, struct failure *failure);

static int is_content(const struct dirent *entry)
{
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

static int compare_entries(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int compare_with_first_part(const char *name, const char *path)
{
    size_t length = strcspn(path, "/");
    int order = strncmp(name, path, length);
    return order != 0 ? order : name[length] != '\0';
}

static bool is_passed_over(const struct walk *walk)
{
    /* /proc has several ways to say that a process has ended. */
    bool vanished = errno == ENOENT || errno == ESRCH || errno == EINVAL;
    return vanished || (walk->lenient && (errno == EACCES || errno == EPERM));
}

static bool walk_entry(struct walk *walk, struct place place, const char *name, struct failure *failure)
{
    int order = compare_with_first_part(name, place.after);
    if (order < 0)
        return true;
    AUTO_FREE char *relative = path_join(place.relative, name);
    AUTO_FREE char *absolute = path_join(walk->root, relative);
    struct walk_item item = {place.folder, name, relative, absolute};
    if (strlen(relative) > MESSAGE_MAX_PATH)
        return failure_set(failure, ENAMETOOLONG, "%s", absolute);
    if (fstatat(place.folder, name, &item.status, AT_SYMLINK_NOFOLLOW) < 0)
        return is_passed_over(walk) || failure_errno(failure, absolute);
    if (order > 0 && !walk->visit(walk, &item, failure))
        return false;
    if (!S_ISDIR(item.status.st_mode) || place.depth == 1 || walk->stopped)
        return true;

    AUTO_FD folder = openat(place.folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 && !is_passed_over(walk))
        return failure_errno(failure, absolute);
    const char *slash = order == 0 ? strchr(place.after, '/') : NULL;
    struct place below = {folder, relative, slash ? slash + 1 : "", place.depth - 1};
    return (folder < 0 || walk_folder(walk, below, failure))
           && (!walk->leave || walk->leave(walk, &item, failure));
}

static bool walk_folder(struct walk *walk, struct place place, struct failure *failure)
{
    struct dirent **entries;
    int count = scandirat(place.folder, ".", &entries, is_content, compare_entries);
    if (count < 0) {
        if (place.relative[0] && is_passed_over(walk))
            return true;
        int number = errno;
        AUTO_FREE char *absolute = path_join(walk->root, place.relative);
        return failure_set(failure, number, "%s", absolute);
    }
    bool fine = true;
    for (int i = 0; i < count; i++) {
        if (fine && !walk->stopped)
            fine = walk_entry(walk, place, entries[i]->d_name, failure);
        free(entries[i]);
    }
    free((void *)entries);
    return fine;
}

bool walk_run(struct walk *walk, struct failure *failure)
{
    AUTO_FD root = open(walk->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return failure_errno(failure, walk->root);
    struct place place = {root, "", walk->after ? walk->after : "", walk->depth};
    return walk->depth == 0 || walk_folder(walk, place, failure);
}
