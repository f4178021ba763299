/* Ranges of host user and group ids. No two sandboxes on a machine share one, whatever their state folders.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "wire/launch.h"

#define IDS_FOLDER "/run/sandpen"
#define IDS_PER_RANGE 65536U
/* Range 0 is the server's. */
#define IDS_RANGES ((LAUNCH_LAST_ID + 1 - LAUNCH_SERVER_ID) / IDS_PER_RANGE)

struct ids {
    unsigned number; /* Low, and unique on this machine while the range is held. */
    uint32_t first;
};

MUST_USE bool ids_prepare(struct error *err);
/* Takes the lowest free range, and holds it until this process exits. */
MUST_USE bool ids_claim(struct ids *ids, struct error *err);
/* Gives the range to a child's new user namespace, and opens that; or -1. */
int ids_give(const struct ids *ids, pid_t child, struct error *err);
/* Changes this process's user and group, keeping its capabilities, so that the kernel gives `id` what it
 * makes and counts it against that user's quotas. 0 changes back. It cannot fail for root, so failure aborts.
 */
void ids_act_as(uint32_t id);
