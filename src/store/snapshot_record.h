/* What is stored about a snapshot. Its id is also that of its save. */
#pragma once

#include "store/sandbox_record.h"

#define ID_SNAPSHOT "snp-"

struct snapshot_record {
    uint64_t id;
    char name[SANDBOX_MAX_NAME + 1];
    bool with_memory;
    uint64_t bytes;
    json_t *heritage; /* as sandbox/features.h describes */
    /* Of the sandbox: its id, project, isolation, image, variables and sizes. The key and the time are the
     * snapshot's own. */
    struct sandbox_record source;
};

#define AUTO_SNAPSHOT_RECORD __attribute__((cleanup(snapshot_record_clear))) struct snapshot_record

void snapshot_record_clear(struct snapshot_record *record);

/* ERROR_ALREADY_EXISTS if the project has one of that name. */
MUST_USE bool store_add_snapshot(struct store *store, const struct snapshot_record *record,
                                 struct error *err);
/* By `id`, or if that is 0 by its name in a project. Leaves record->id 0 if there is none. */
MUST_USE bool store_find_snapshot(struct store *store, uint64_t id, const char *project, const char *name,
                                  struct snapshot_record *record, struct error *err);
MUST_USE bool store_remove_snapshot(struct store *store, uint64_t id, struct error *err);
/* `project` is NULL for all. `visit` borrows the record, which has no variables or heritage, and must not
 * wait. */
MUST_USE bool store_list_snapshots(struct store *store, const char *project, struct page *page,
                                   void (*visit)(const struct snapshot_record *record, void *context),
                                   void *context, struct error *err);
/* Whether a snapshot, or a sandbox that has not stopped, has this save. */
MUST_USE bool store_needs_save(struct store *store, uint64_t id, bool *needed, struct error *err);
