#include "cli/upload.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/tree.h"

#define PIECE_SIZE (64 * KIB)
/* Without O_NONBLOCK, opening a FIFO that has just taken a file's place would hang. */
#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

struct upload {
    const char *root;
    struct tally *tally;
    struct {
        DIR *listing;
        int fd; /* the listing's own */
        size_t path_length;
    } folders[TREE_MAX_DEPTH + 1]; /* open from the root down */
    size_t depth;
    char path[MESSAGE_MAX_PATH + 1]; /* of the last entry, below the root */
    int file;
    uint64_t remaining;
    struct buffer piece;
    bool piece_taken;
    bool ended;
};

static bool fail_reading(const struct upload *upload, struct error *err)
{
    return error_errno(err, "reading %s%s%s", upload->root, *upload->path ? "/" : "", upload->path);
}

static void put_entry(struct upload *upload, uint8_t type, const struct stat *status, const char *target)
{
    int64_t seconds = MAX(0, MIN(status->st_mtim.tv_sec, INT64_MAX / CLOCK_SECOND - 1));
    struct message_entry entry = {upload->path,
                                  target,
                                  type,
                                  status->st_mode & 0777,
                                  (uint64_t)status->st_size,
                                  seconds * CLOCK_SECOND + status->st_mtim.tv_nsec / 1000000};
    tree_put_entry(&upload->piece, &entry);
    upload->tally->entries++;
}

/* Takes over `opened`, which is the result of open(2). */
static bool begin_opened(struct upload *upload, int opened, struct error *err)
{
    AUTO_FD fd = opened;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_reading(upload, err);
    if (S_ISREG(status.st_mode)) {
        put_entry(upload, ENTRY_FILE, &status, "");
        upload->file = TAKE_FD(fd);
        upload->remaining = (uint64_t)status.st_size;
        return true;
    }

    DIR *listing = fdopendir(fd);
    if (!listing)
        return fail_reading(upload, err);
    put_entry(upload, ENTRY_DIRECTORY, &status, "");
    upload->folders[upload->depth].listing = listing;
    upload->folders[upload->depth].fd = TAKE_FD(fd);
    upload->folders[upload->depth++].path_length = strlen(upload->path);
    return true;
}

static bool begin_entry(struct upload *upload, int folder, const char *name, struct error *err)
{
    struct stat status;
    char target[MESSAGE_MAX_PATH + 1] = "";
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0
        || (S_ISLNK(status.st_mode) && readlinkat(folder, name, target, sizeof(target) - 1) < 0))
        return fail_reading(upload, err);
    if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
        return begin_opened(upload, openat(folder, name, OPEN_FLAGS | O_NOFOLLOW), err);
    if (S_ISLNK(status.st_mode))
        put_entry(upload, ENTRY_SYMLINK, &status, target);
    else
        tally_skip(upload->tally, upload->path, "not a file, folder or link");
    return true;
}

static bool read_folder(struct upload *upload, struct error *err)
{
    DIR *listing = upload->folders[upload->depth - 1].listing;
    size_t length = upload->folders[upload->depth - 1].path_length;
    upload->path[length] = '\0';
    errno = 0;
    const struct dirent *entry = readdir(listing);
    if (!entry && errno != 0)
        return fail_reading(upload, err);
    if (!entry) {
        closedir(listing);
        upload->depth--;
        return true;
    }
    if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
        return true;

    size_t room = sizeof(upload->path) - length;
    if (upload->depth > TREE_MAX_DEPTH
        || (size_t)snprintf(upload->path + length, room, "%s%s", length ? "/" : "", entry->d_name) >= room)
        return error_set(err, ERROR_TOO_LARGE, "%s holds a path of more than %d parts or %zu bytes",
                         upload->root, TREE_MAX_DEPTH, MESSAGE_MAX_PATH);
    return begin_entry(upload, upload->folders[upload->depth - 1].fd, entry->d_name, err);
}

static bool read_file(struct upload *upload, struct error *err)
{
    ssize_t count = io_read_into(upload->file, &upload->piece, MIN(upload->remaining, PIECE_SIZE));
    if (count < 0)
        return fail_reading(upload, err);
    if (count == 0)
        return error_set(err, ERROR_CONFLICT, "%s shrank while it was read",
                         *upload->path ? upload->path : upload->root);
    upload->remaining -= (uint64_t)count;
    upload->tally->progress.bytes += (uint64_t)count;
    return true;
}

bool upload_read(void *context, struct bytes *piece, struct error *err)
{
    struct upload *upload = context;
    if (upload->piece_taken)
        buffer_clear(&upload->piece);
    while (upload->piece.length < PIECE_SIZE && !upload->ended) {
        if (upload->remaining > 0) {
            if (!read_file(upload, err))
                return false;
            continue;
        }
        fd_close(&upload->file);
        upload->ended = upload->depth == 0;
        if (upload->ended)
            tree_put_end(&upload->piece);
        else if (!read_folder(upload, err))
            return false;
    }
    upload->piece_taken = true;
    *piece = buffer_bytes(&upload->piece);
    return true;
}

struct upload *upload_open(const char *path, struct tally *tally, struct error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
        error_fill(err, ERROR_INVALID_REQUEST, "%s is neither a file nor a folder", path);
        error_fill_hint(err, "Pipe it in instead: sandpen exec SANDBOX -c 'cat > FILE'");
        return NULL;
    }
    AUTO(upload) upload = NEW(struct upload);
    upload->root = path;
    upload->tally = tally;
    upload->file = -1;
    return begin_opened(upload, open(path, OPEN_FLAGS), err) ? TAKE(upload) : NULL;
}

void upload_free(struct upload *upload)
{
    if (!upload)
        return;
    while (upload->depth > 0)
        closedir(upload->folders[--upload->depth].listing);
    fd_close(&upload->file);
    buffer_free(&upload->piece);
    free(upload);
}
