/* A container's view of the file system: the stage's root, with /dev, /sys and /proc. */
#pragma once

#include <sched.h>

#include "launcher/isolation.h"

/* Called by the first process, in a new mount namespace. Afterwards no mount of the host is left in it. */
MUST_USE bool root_enter(const struct machine *machine, const cpu_set_t *cpus, struct error *err);
/* The same for a sealed agent's box: an empty root that cannot be written. */
MUST_USE bool root_enter_empty(struct error *err);
