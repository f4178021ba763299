#include "guest/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/io.h"
#include "base/text.h"

#define OWN_CHILDREN "/proc/thread-self/children"
#define MAX_LIST (64 * MIB)

bool descendants_adopt(struct failure *failure)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || access(OWN_CHILDREN, F_OK) < 0)
        return failure_set(failure, ENOTSUP, "a kernel without CONFIG_PROC_CHILDREN");
    return true;
}

/* A list is process ids in decimal, each followed by a space. One that cannot be read has just ended. */
static void append_list(struct buffer *list, int folder, const char *path)
{
    struct error ignored;
    (void)!io_read_file(folder, path, MAX_LIST, list, &ignored);
}

/* Returns how many threads the process has. */
static size_t append_children(struct buffer *list, pid_t pid)
{
    char path[sizeof(((struct dirent *)NULL)->d_name) + sizeof("/children")];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return 0;
    size_t count = 0;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        if (thread->d_name[0] == '.')
            continue;
        snprintf(path, sizeof(path), "%s/children", thread->d_name);
        append_list(list, dirfd(threads), path);
        count++;
    }
    closedir(threads);
    return count;
}

/* The process id at `*offset`, which moves past it, or 0 at the end. */
static pid_t next_pid(const struct buffer *list, size_t *offset)
{
    const char *text = buffer_text(list);
    char *end;
    long pid = strtol(text + *offset, &end, 10);
    *offset = (size_t)(end - text);
    return (pid_t)pid;
}

/* Replaces a list with that of its children. Returns how many threads the parents have. */
static size_t descend(struct buffer *generation)
{
    struct buffer next = {0};
    size_t threads = 0;
    size_t offset = 0;
    for (pid_t pid; (pid = next_pid(generation, &offset)) > 0;)
        threads += append_children(&next, pid);
    buffer_free(generation);
    *generation = next;
    return threads;
}

size_t descendants_count_threads(pid_t pid)
{
    size_t threads = 0;
    AUTO_BUFFER generation = {0};
    append_children(&generation, pid);
    while (generation.length > 0)
        threads += descend(&generation);
    return threads;
}

static bool is_busy(pid_t pid)
{
    char path[32];
    struct error ignored;
    AUTO_BUFFER status = {0};
    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    /* The state follows the name, which is in brackets and may hold any. */
    const char *name_end =
        io_read_file(AT_FDCWD, path, 4 * KIB, &status, &ignored) ? strrchr(buffer_text(&status), ')') : NULL;
    return name_end && (text_starts_with(name_end, ") R") || text_starts_with(name_end, ") D"));
}

bool descendants_are_busy(void)
{
    AUTO_BUFFER generation = {0};
    append_list(&generation, AT_FDCWD, OWN_CHILDREN);
    for (; generation.length > 0; descend(&generation)) {
        size_t offset = 0;
        for (pid_t pid; (pid = next_pid(&generation, &offset)) > 0;)
            if (is_busy(pid))
                return true;
    }
    return false;
}

/* Goes down a generation at a time, and kills all of one before the slower reading of the next, so that a
 * storm soon stops competing for the CPU. Returns how many it found. */
static size_t kill_generations(void)
{
    size_t found = 0;
    pid_t own_group = getpgrp();
    AUTO_BUFFER generation = {0};
    append_list(&generation, AT_FDCWD, OWN_CHILDREN);
    while (generation.length > 0) {
        pid_t last_group = 0;
        size_t offset = 0;
        for (pid_t pid; (pid = next_pid(&generation, &offset)) > 0; found++) {
            /* No fork escapes a signal to a group. A group lies within a session, so it holds no stranger. */
            pid_t group = getpgid(pid);
            if (group > 1 && group != own_group && group != last_group)
                kill(-group, SIGKILL);
            last_group = group;
            kill(pid, SIGKILL);
        }
        descend(&generation);
    }
    return found;
}

/* Until they are reaped the dead count against the process limit, so survivors cannot take their places. */
void descendants_kill(void)
{
    for (size_t before = 0, found; (found = kill_generations()) > before;)
        before = found;
}

bool descendants_include_group(pid_t group)
{
    AUTO_BUFFER children = {0};
    append_list(&children, AT_FDCWD, OWN_CHILDREN);
    size_t offset = 0;
    for (pid_t pid; (pid = next_pid(&children, &offset)) > 0;)
        if (getpgid(pid) == group)
            return true;
    return false;
}
