/* What a container holds that is not in its own namespaces: the two pipes of its door, and the sandpen-init
 * that it runs. CRIU saves only their names, and is handed others in their place. */
#pragma once

#include "launcher/container/criu.h"
#include "launcher/isolation.h"

/* Notes them in the save, with a copy of the program, as a later release has another. */
MUST_USE bool handles_save(const struct machine *machine, const struct save *save, struct criu_task *task,
                           struct error *err);
MUST_USE bool handles_restore(const struct save *save, const int guest_door[2], struct criu_task *task,
                              struct error *err);
