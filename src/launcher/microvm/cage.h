/* QEMU is treated as if the guest already ran it. It has a user id of its own and no capability, namespaces
 * of its own, a cgroup, a filter on its system calls, and a root that is emptied before the guest runs. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"
#include "launcher/microvm/plan.h"

/* Runs `arguments`, each of which ends with a NUL, and gives the folder that is its root, or -1. The process
 * reports its own failures on its standard error. */
int cage_run(const struct qemu_plan *plan, struct bytes arguments, const int descriptors[QEMU_FD_COUNT],
             pid_t *pid, int *pidfd, struct error *err);
/* Takes every file and mount out of that root. */
MUST_USE bool cage_empty(int root, struct error *err);
