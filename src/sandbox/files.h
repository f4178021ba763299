/* Files in a sandbox. Contents are streamed, so any size takes constant memory. The guest does the work, with
 * the rights of the user named in the request; its names and numbers are checked, but not believed. */
#pragma once

#include "http/tree.h"
#include "sandbox/request.h"

/* Takes what the guest answers, each piece borrowed for the call. Only the callbacks that the request needs
 * have to be set. If one fails, so does the request. */
struct file_listener {
    bool (*entry)(void *context, const struct message_entry *entry, struct error *err);
    bool (*data)(void *context, struct bytes data, struct error *err);
    /* Called with NULL once the watch is in place. */
    bool (*change)(void *context, const struct message_change *change, struct error *err);
    void *context;
};

struct file_call {
    struct sandbox *sandbox;
    struct file_request request;
    struct file_listener listener;
    const struct patience *patience;
};

/* REQUEST_STAT, REQUEST_MKDIR and REQUEST_RENAME, which give one entry; REQUEST_REMOVE, which gives none. */
MUST_USE bool files_do(const struct file_call *call, enum message_type type, struct error *err);
MUST_USE bool files_read(const struct file_call *call, struct error *err);
/* Gives a tar archive of the folder, as data. */
MUST_USE bool files_archive(const struct file_call *call, struct error *err);
/* Gives the entry of what was written. */
MUST_USE bool files_write(const struct file_call *call, struct source content, struct error *err);
/* Gives the folder's own entry first. */
MUST_USE bool files_list(const struct file_call *call, struct error *err);
/* Goes on until patience is over or the listener fails. */
MUST_USE bool files_watch(const struct file_call *call, struct error *err);
/* Gives a well-formed tree, or fails. */
MUST_USE bool files_read_tree(const struct file_call *call, struct error *err);

struct tree_totals {
    uint64_t entries;
    uint64_t bytes;
};

/* `tree` is in the form of http/tree.h. */
MUST_USE bool files_write_tree(const struct file_call *call, struct source tree, struct tree_totals *totals,
                               struct error *err);
