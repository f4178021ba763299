/* Describing and reading the things in a file system. */
#pragma once

#include <sys/stat.h>

#include "guest/channel.h"
#include "guest/walk.h"

struct entry_times {
    struct timespec pair[2];
};

/* For utimensat: sets the time of the last change, and leaves the time of access. */
struct entry_times entry_times(int64_t modified_ms);

/* Fails for a folder, and for a FIFO, socket or device, whose reads and writes may never end. */
MUST_USE bool entry_require_file(const struct stat *status, const char *path, struct failure *failure);
/* Opens a regular file to read, or gives -1. Brings the item's status up to date. */
int entry_open_file(struct walk_item *item, struct failure *failure);
/* The item for an absolute path, which it points to and goes by. */
MUST_USE bool entry_find(const char *path, bool follow, struct walk_item *item, struct failure *failure);

/* Sends a MESSAGE_ENTRY with the item's `relative` as its path. */
MUST_USE bool entry_send(struct channel *channel, const struct walk_item *item, struct failure *failure);
/* `flags` are a struct file_request's. */
MUST_USE bool entry_send_as_asked(struct channel *channel, const struct walk_item *item, uint32_t flags,
                                  struct failure *failure);
/* Sends MESSAGE_DATA up to the end of the file, and at most `*length` bytes, which goes down by those sent.
 */
MUST_USE bool entry_send_content(struct channel *channel, int fd, uint64_t *length, const char *path,
                                 struct failure *failure);
