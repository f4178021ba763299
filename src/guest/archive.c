#include "guest/archive.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "guest/entry.h"

#define BLOCK 512
#define CAPABILITY "security.capability"
#define MAX_OCTAL_11 077777777777

struct header {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8], type, link[100], magic[8];
    char unused[247];
};

/* A file with several names, and the first of them. */
struct inode {
    dev_t device;
    ino_t number;
    char *path;
};

struct archive {
    struct channel *channel;
    struct buffer pending;
    void *inodes;
    char *passed_over; /* the last mount point, with a "/" after it */
};

static bool send_pending(struct archive *archive, size_t at_least, struct failure *failure)
{
    while (archive->pending.length >= at_least) {
        struct bytes piece = {archive->pending.data, MIN(archive->pending.length, MESSAGE_MAX_DATA)};
        if (!channel_send(archive->channel, MESSAGE_DATA, piece, failure))
            return false;
        buffer_drop(&archive->pending, piece.length);
    }
    return true;
}

static void put_zeros(struct buffer *out, size_t count)
{
    memset(buffer_reserve(out, count), 0, count);
    buffer_commit(out, count);
}

static void put_block(struct buffer *out, char type, const char *name, const char *link,
                      const struct stat *status, uint64_t size)
{
    struct header header = {.checksum = {' ', ' ', ' ', ' ', ' ', ' ', ' ', ' '},
                            .type = type,
                            .magic = {'u', 's', 't', 'a', 'r', 0, '0', '0'}};
    memcpy(header.name, name, strnlen(name, sizeof(header.name)));
    memcpy(header.link, link, strnlen(link, sizeof(header.link)));
    snprintf(header.mode, sizeof(header.mode), "%07o", status->st_mode & 07777);
    snprintf(header.user, sizeof(header.user), "%07o", MIN(status->st_uid, 07777777U));
    snprintf(header.group, sizeof(header.group), "%07o", MIN(status->st_gid, 07777777U));
    snprintf(header.size, sizeof(header.size), "%011" PRIo64, size & MAX_OCTAL_11);
    snprintf(header.time, sizeof(header.time), "%011" PRIo64,
             (uint64_t)MAX(status->st_mtime, 0) & MAX_OCTAL_11);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof(header); i++)
        sum += ((const uint8_t *)&header)[i];
    snprintf(header.checksum, sizeof(header.checksum), "%06o", sum & 0777777);
    buffer_put(out, &header, sizeof(header));
}

/* A record begins with its own length, digits included. */
static void put_record(struct buffer *out, const char *key, struct bytes value)
{
    size_t rest = strlen(key) + value.length + strlen(" =\n");
    size_t length = rest;
    for (int round = 0; round < 2; round++)
        length = rest + (size_t)snprintf(NULL, 0, "%zu", length);
    buffer_put_format(out, "%zu %s=", length, key);
    buffer_put(out, value.data, value.length);
    buffer_put_u8(out, '\n');
}

/* `file` is -1 unless its content follows. */
static void put_header(struct buffer *out, char type, const struct walk_item *item, const char *link,
                       int file)
{
    AUTO_BUFFER records = {0};
    uint8_t capability[64];
    uint64_t size = file >= 0 ? (uint64_t)item->status.st_size : 0;
    ssize_t capability_length = file >= 0 ? fgetxattr(file, CAPABILITY, capability, sizeof(capability)) : 0;
    if (strlen(item->relative) >= 100)
        put_record(&records, "path", bytes_of_text(item->relative));
    if (strlen(link) >= 100)
        put_record(&records, "linkpath", bytes_of_text(link));
    if (size > MAX_OCTAL_11) {
        AUTO_FREE char *digits = memory_format("%" PRIu64, size);
        put_record(&records, "size", bytes_of_text(digits));
    }
    if (capability_length > 0)
        put_record(&records, "SCHILY.xattr." CAPABILITY,
                   (struct bytes){capability, (size_t)capability_length});
    if (records.length > 0) {
        put_block(out, 'x', "pax", "", &item->status, records.length);
        buffer_put(out, records.data, records.length);
        put_zeros(out, -records.length % BLOCK);
    }
    put_block(out, type, item->relative, link, &item->status, size);
}

static bool send_file(struct archive *archive, struct walk_item item, struct failure *failure)
{
    AUTO_FD file = entry_open_file(&item, failure);
    if (file < 0)
        return failure->number == ENOENT;
    put_header(&archive->pending, '0', &item, "", file);
    for (uint64_t left = (uint64_t)item.status.st_size; left > 0;) {
        ssize_t length = io_read_into(file, &archive->pending, MIN(left, 256 * KIB));
        if (length <= 0)
            return failure_set(failure, length < 0 ? errno : EBUSY, "%s", item.absolute);
        left -= (uint64_t)length;
        if (!send_pending(archive, MESSAGE_MAX_DATA, failure))
            return false;
    }
    put_zeros(&archive->pending, -(size_t)item.status.st_size % BLOCK);
    return true;
}

static int compare_inodes(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct inode, path));
}

static void free_inode(void *inode)
{
    free(((struct inode *)inode)->path);
    free(inode);
}

/* NULL if this is the first. */
static const char *earlier_name(struct archive *archive, const struct walk_item *item)
{
    struct inode *inode = NEW(struct inode);
    *inode = (struct inode){item->status.st_dev, item->status.st_ino, memory_format("%s", item->relative)};
    struct inode **found = (struct inode **)tsearch(inode, &archive->inodes, compare_inodes);
    if (!found)
        abort();
    if (*found == inode)
        return NULL;
    free_inode(inode);
    return (*found)->path;
}

static bool is_mount_point(const struct walk_item *item)
{
    struct statx status;
    return statx(item->folder, item->name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0
           && (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool visit(struct walk *walk, const struct walk_item *item, struct failure *failure)
{
    struct archive *archive = walk->context;
    char target[MESSAGE_MAX_PATH + 1] = "";
    const char *earlier;
    mode_t mode = item->status.st_mode;
    if (archive->passed_over && text_starts_with(item->relative, archive->passed_over))
        return true;
    if (S_ISDIR(mode) && is_mount_point(item)) {
        free(archive->passed_over);
        archive->passed_over = memory_format("%s/", item->relative);
    }

    if (S_ISDIR(mode) || S_ISFIFO(mode)) {
        put_header(&archive->pending, S_ISDIR(mode) ? '5' : '6', item, "", -1);
    } else if (S_ISLNK(mode)) {
        if (readlinkat(item->folder, item->name, target, sizeof(target) - 1) < 0)
            return failure_errno(failure, item->absolute);
        put_header(&archive->pending, '2', item, target, -1);
    } else if (S_ISREG(mode) && item->status.st_nlink > 1 && (earlier = earlier_name(archive, item))) {
        put_header(&archive->pending, '1', item, earlier, -1);
    } else if (S_ISREG(mode) && !send_file(archive, *item, failure)) {
        return false;
    }
    return send_pending(archive, MESSAGE_MAX_DATA, failure);
}

bool archive_send(const struct file_call *call, struct failure *failure)
{
    struct archive archive = {call->channel};
    struct walk walk = {call->path, UINT32_MAX, .lenient = true, .visit = visit, .context = &archive};
    bool sent = walk_run(&walk, failure);
    put_zeros(&archive.pending, (size_t)2 * BLOCK);
    sent = sent && send_pending(&archive, 1, failure);
    buffer_free(&archive.pending);
    tdestroy(archive.inodes, free_inode);
    free(archive.passed_over);
    return sent;
}
