/* Each entry's folder is opened from the root's descriptor by a path that may cross no link. A file is
 * written under a new name and renamed into place, so a link that was there, hard or symbolic, is replaced
 * instead of written through, and a broken download leaves no half of a file. */
#include "cli/download.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/id.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/tree.h"

#define MAX_LINK_NAMES (64 * MIB)
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)
#define LEADS_OUTSIDE "a link that leads outside"

struct download {
    struct download_place place;
    struct tally *tally;
    struct tree_parser *parser;
    int root;
    struct buffer links; /* the path of each one made, and a NUL */
    bool ended;

    /* The entry being made. */
    int folder;
    char name[NAME_MAX + 1];
    struct id_text draft;
    int file;
    uint64_t remaining;
    int64_t modified_ms;
};

struct download *download_new(const struct download_place *place, struct tally *tally)
{
    struct download *download = NEW(struct download);
    *download = (struct download){*place, tally, tree_parser_new(), .root = -1, .folder = -1, .file = -1};
    return download;
}

static int open_beneath(int root, const char *path, uint64_t flags, uint64_t resolve)
{
    struct open_how how = {.flags = flags, .resolve = RESOLVE_BENEATH | resolve};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* Opens the folder that holds `path`, and gives the last part of `path`. NULL with errno. */
static const char *enter_parent(struct download *download, const char *path)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *parent = slash ? memory_copy(path, (size_t)(slash - path)) : memory_format(".");
    fd_close(&download->folder);
    download->folder = open_beneath(download->root, parent, FOLDER_FLAGS, RESOLVE_NO_SYMLINKS);
    if (download->folder < 0)
        return NULL;
    return slash ? slash + 1 : path;
}

/* ".." may only lead the target: after another link, there is no telling where it goes. */
static bool link_stays_inside(const struct message_entry *link)
{
    size_t depth = 0;
    for (const char *at = link->path; *at; at++)
        depth += *at == '/';
    if (!*link->path || !*link->target || *link->target == '/')
        return false;
    for (const char *step = link->target; *step; step += strspn(step, "/")) {
        size_t length = strcspn(step, "/");
        if (length == 2 && text_starts_with(step, "..")) {
            if (depth-- == 0)
                return false;
        } else if (length > 1 || *step != '.') {
            depth = 0;
        }
        step += length;
    }
    return true;
}

/* A new link can still lead outside by way of a link that was here before. */
static void remove_escaping_links(struct download *download)
{
    const char *end = buffer_text(&download->links) + download->links.length;
    for (const char *path = buffer_text(&download->links); path < end; path += strlen(path) + 1) {
        AUTO_FD target = open_beneath(download->root, path, O_PATH | O_CLOEXEC, 0);
        if (target >= 0 || errno == ENOENT || errno == ENOTDIR)
            continue;
        const char *why = errno == ELOOP ? "a link that leads in a circle" : LEADS_OUTSIDE;
        const char *name = enter_parent(download, path);
        if (name && unlinkat(download->folder, name, 0) == 0) {
            download->tally->entries--;
            tally_skip(download->tally, path, why);
        }
    }
    buffer_free(&download->links);
}

static bool commit_draft(const struct download *download)
{
    if (renameat(download->folder, download->draft.text, download->folder, download->name) == 0)
        return true;
    int saved = errno;
    unlinkat(download->folder, download->draft.text, 0);
    errno = saved;
    return false;
}

static bool write_content(struct download *download, struct bytes data, struct error *err)
{
    if (!io_write_all(download->file, data.data, data.length, CLOCK_NEVER))
        return error_errno(err, "writing %s", download->name);
    download->tally->progress.bytes += data.length;
    download->remaining -= data.length;
    if (download->remaining > 0)
        return true;

    int64_t modified = MAX(download->modified_ms, 0);
    struct timespec time = {modified / CLOCK_SECOND, modified % CLOCK_SECOND * 1000000};
    futimens(download->file, (struct timespec[]){time, time});
    if (close(TAKE_FD(download->file)) == 0 && commit_draft(download))
        return true;
    error_fill_errno(err, "writing %s", download->name);
    unlinkat(download->folder, download->draft.text, 0);
    return false;
}

/* Makes `name` in the open folder. */
static bool make_entry(struct download *download, const char *name, const struct message_entry *entry,
                       struct error *err)
{
    struct stat there;
    const char *shown = *entry->path ? entry->path : name;
    bool exists = fstatat(download->folder, name, &there, AT_SYMLINK_NOFOLLOW) == 0;
    if (!exists && errno != ENOENT)
        return error_errno(err, "making %s", shown);
    /* A link that the user named is neither followed nor replaced. */
    bool replaceable = exists && (S_ISREG(there.st_mode) || (S_ISLNK(there.st_mode) && *entry->path));
    if (exists && (entry->type == ENTRY_DIRECTORY ? !S_ISDIR(there.st_mode) : !replaceable)) {
        error_fill(err, ERROR_CONFLICT, "Something of another kind is in the way of %s", shown);
        return error_hint(err, "Remove it, or copy to an empty folder.");
    }

    mode_t mode = entry->mode & 0777;
    if (entry->type == ENTRY_DIRECTORY)
        return exists || io_make_folder(download->folder, name, mode | 0700, err);
    snprintf(download->name, sizeof(download->name), "%s", name);
    download->draft = id_text(".part-", id_new());
    if (entry->type == ENTRY_SYMLINK) {
        buffer_put(&download->links, entry->path, strlen(entry->path) + 1);
        return (symlinkat(entry->target, download->folder, download->draft.text) == 0
                && commit_draft(download))
               || error_errno(err, "making %s", shown);
    }

    download->file =
        openat(download->folder, download->draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (download->file < 0)
        return error_errno(err, "making %s", shown);
    download->remaining = entry->size;
    download->modified_ms = entry->modified_ms;
    return entry->size > 0 || write_content(download, bytes_of_text(""), err);
}

static bool make_folders(const char *path, struct error *err)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *folder = memory_copy(path, (size_t)(end - path));
        if (!io_make_folder(AT_FDCWD, folder, 0777, err))
            return false;
    }
    return true;
}

static bool make_root(struct download *download, const struct message_entry *entry, struct error *err)
{
    const struct download_place *place = &download->place;
    if (!place->name && entry->type != ENTRY_DIRECTORY)
        return error_set(err, ERROR_CONFLICT, "The sandbox sent a file where a folder was asked for");
    if (!make_folders(place->folder, err))
        return false;
    download->folder = open(place->folder, FOLDER_FLAGS);
    if (download->folder < 0)
        return error_errno(err, "opening %s", place->folder);
    if (place->name && !make_entry(download, place->name, entry, err))
        return false;
    if (entry->type != ENTRY_DIRECTORY)
        return true;
    download->root = openat(download->folder, place->name ? place->name : ".", FOLDER_FLAGS | O_NOFOLLOW);
    return download->root >= 0 || error_errno(err, "opening the new folder");
}

static bool check_limits(const struct download *download, const struct message_entry *entry,
                         struct error *err)
{
    const struct download_place *place = &download->place;
    const struct tally *tally = download->tally;
    if (tally->entries + tally->skipped >= place->max_entries) {
        error_fill(err, ERROR_TOO_LARGE, "The download has more than %" PRIu64 " entries",
                   place->max_entries);
        return error_hint(err, "Raise --max-entries if you expected that.");
    }
    if (entry->size > place->max_bytes - tally->progress.bytes) {
        error_fill(err, ERROR_TOO_LARGE, "The download holds more than %" PRIu64 " MiB",
                   place->max_bytes / MIB);
        return error_hint(err, "Raise --max-mib if you expected that.");
    }
    if (download->links.length > MAX_LINK_NAMES) {
        error_fill(err, ERROR_TOO_LARGE, "The names of the download's links exceed %zu MiB",
                   MAX_LINK_NAMES / MIB);
        return error_hint(err, "Copy it in parts.");
    }
    return true;
}

static bool begin_entry(struct download *download, const struct message_entry *entry, struct error *err)
{
    if (!check_limits(download, entry, err))
        return false;
    if (entry->type == ENTRY_OTHER || (entry->type == ENTRY_SYMLINK && !link_stays_inside(entry))) {
        const char *why = entry->type == ENTRY_OTHER ? "not a file, folder or link" : LEADS_OUTSIDE;
        if (!*entry->path)
            return error_set(err, ERROR_INVALID_REQUEST, "Nothing was copied: the source is %s", why);
        tally_skip(download->tally, entry->path, why);
        return true;
    }

    download->tally->entries++;
    if (!*entry->path)
        return make_root(download, entry, err);
    const char *name = enter_parent(download, entry->path);
    return name ? make_entry(download, name, entry, err)
                : error_errno(err, "opening the folder of %s", entry->path);
}

bool download_write(void *context, struct bytes piece, struct error *err)
{
    struct download *download = context;
    while (piece.length > 0) {
        struct tree_item item;
        if (!tree_parse(download->parser, &piece, &item, err)
            || (item.type == TREE_ENTRY && !begin_entry(download, &item.entry, err))
            || (item.type == TREE_DATA && download->file >= 0 && !write_content(download, item.data, err)))
            return false;
        download->ended = item.type == TREE_END;
    }
    return true;
}

bool download_finish(struct download *download, struct error *err)
{
    if (!download->ended)
        return error_set(err, ERROR_DISCONNECTED, "The download was cut short");
    remove_escaping_links(download);
    return true;
}

void download_free(struct download *download)
{
    if (!download)
        return;
    if (download->file >= 0)
        unlinkat(download->folder, download->draft.text, 0);
    remove_escaping_links(download);
    fd_close(&download->file);
    fd_close(&download->folder);
    fd_close(&download->root);
    tree_parser_free(download->parser);
    free(download);
}
