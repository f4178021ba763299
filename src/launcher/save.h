/* Saved machines, of every kind of isolation:
 *
 *     saves/<id>/manifest   the format, and what the machine needs of a sandbox and of a host
 *     saves/<id>/disk       a copy of the sandbox's disk
 *     saves/<id>/memory/    the kind's own files; empty if only the disk was saved
 *
 * A save is written as <id>.draft, gets its name once it is whole, and never changes after that. A sandbox
 * that starts from one needs it only until it runs. */
#pragma once

#include "wire/launch.h"

#define SAVE_FORMAT 1

struct save {
    uint64_t id;
    int folder;
    int memory; /* a folder */
    int disk;
    bool draft;
    uint32_t min_free_mib; /* what writing a draft must leave of the host's disk */
};

#define SAVE_NONE {.folder = -1, .memory = -1, .disk = -1}
#define AUTO_SAVE __attribute__((cleanup(save_close))) struct save

/* Once, in the launcher. Removes what an earlier one left half done. */
MUST_USE bool save_prepare(struct error *err);

/* `request` is a KEEPER_SAVE, and `sandbox` the LAUNCH_START of the machine that it is for. */
MUST_USE bool save_begin(const struct launch_request *request, const struct launch_request *sandbox,
                         struct save *save, struct error *err);
/* Whether `mib` more can be written to the draft. */
MUST_USE bool save_check_room(const struct save *save, uint64_t mib, struct error *err);
/* Nothing may be writing to `disk_file`. */
MUST_USE bool save_copy_disk(const struct save *save, int disk_file, struct error *err);
/* What it takes of the host's disk. */
uint64_t save_size(const struct save *save);
/* With `flush`, the save survives a loss of power once this has returned. */
MUST_USE bool save_publish(struct save *save, bool flush, struct error *err);

/* After a failure to save: puts a full disk, if there is one, in place of whatever that led to. False. */
bool save_explain(const struct save *save, struct error *err);

/* Opens the save that a LAUNCH_START names, and keeps it from being removed. One that does not suit the
 * request or this host is ERROR_CONFLICT. */
MUST_USE bool save_open(const struct launch_request *sandbox, struct save *save, struct error *err);
/* Removes a draft. */
void save_close(struct save *save);

/* Whether `name`, in SAVE_FOLDER, is a whole save. */
#define SAVE_FOLDER "saves"
MUST_USE bool save_parse_name(const char *name, uint64_t *id);
/* Waits for the sandboxes that are starting from it. A save that is not there is fine. */
MUST_USE bool save_remove(uint64_t id, struct error *err);
/* Removes the drafts of keepers that were killed. */
void save_sweep(void);
