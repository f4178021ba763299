/* Snapshots: saved machines that have names, and outlive the sandbox that they were taken of. sandbox_create
 * starts sandboxes from them. A snapshot is found by its id, or by its name in the caller's project. */
#pragma once

#include "sandbox/sandbox.h"
#include "store/snapshot_record.h"

/* Returns once the snapshot is safely on disk. The sandbox runs on. The caller clears `record`, as below. */
MUST_USE bool snapshot_take(struct sandbox *sandbox, const struct caller *caller, const char *name,
                            bool with_memory, struct snapshot_record *record, struct error *err);
MUST_USE bool snapshot_find(struct sandboxes *all, const struct caller *caller, enum permission purpose,
                            const char *id_or_name, struct snapshot_record *record, struct error *err);
MUST_USE bool snapshot_list(struct sandboxes *all, const struct caller *caller, struct page *page,
                            void (*visit)(const struct snapshot_record *record, void *context), void *context,
                            struct error *err);
/* Sandboxes that were made from it need nothing of it. */
MUST_USE bool snapshot_remove(struct sandboxes *all, const struct caller *caller, const char *id_or_name,
                              struct error *err);
