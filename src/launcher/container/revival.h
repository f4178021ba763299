/* What a restored container gets afresh. Its processes do not run meanwhile. */
#pragma once

#include <sched.h>

#include "launcher/isolation.h"

/* Once its namespaces exist, and are empty: its network and its kernel settings. */
MUST_USE bool revival_equip(const struct machine *machine, struct error *err);
/* Once its processes are whole: its name, and the machine that it is shown. */
MUST_USE bool revival_finish(const struct machine *machine, const cpu_set_t *cpus, struct error *err);
