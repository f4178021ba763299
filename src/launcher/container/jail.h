/* A container's first process, from its fork to the moment it becomes sandpen-init. */
#pragma once

#include "launcher/cgroup.h"
#include "launcher/isolation.h"

struct jail {
    int keeper;
    int door_input;
    int door_output;
    struct cgroup_entrance cgroup;
};

/* Waits for a byte from the keeper before it needs ids or the stage. On failure it sends a struct error. */
_Noreturn void jail_run(const struct machine *machine, const struct jail *jail);

/* The parts of that which a restored container needs again. The caller is in its namespaces, as their root.
 */
MUST_USE bool jail_name(const struct machine *machine, struct error *err);
/* Its name, its network and its kernel settings. */
MUST_USE bool jail_equip(const struct machine *machine, struct error *err);
MUST_USE bool jail_leave_keyring(struct error *err);

/* The last step before exec: leaves a container's capabilities, and its filter on system calls. */
MUST_USE bool jail_confine(struct error *err);
