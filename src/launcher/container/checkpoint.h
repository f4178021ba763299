/* Saving a container's processes, and bringing them back, with CRIU. */
#pragma once

#include "launcher/isolation.h"

/* CRIU restores from inside the sandbox's cgroup, so it needs room there until it has gone. */
void checkpoint_raise_ceilings(struct launch_request *ceilings);
/* The container must be frozen. */
MUST_USE bool checkpoint_save(const struct machine *machine, const struct save *save, bool with_memory,
                              struct error *err);
/* Needs the stage. `guest_door` is the guest's ends of a new door: to read, to write. */
MUST_USE bool checkpoint_restore(struct machine *machine, const struct save *save, const int guest_door[2],
                                 struct error *err);
