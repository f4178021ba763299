/* In a microVM sandpen-init is the kernel's first process, and does for itself what the launcher does for a
 * container. wire/boot.h has the steps. */
#pragma once

#include "base/error.h"

/* Whether the kernel has just started this process, in a microVM. */
bool boot_is_due(void);
/* Returns in a copy of the template, inside the sandbox's root, with the door on its usual descriptors. */
/* If it is a sealed agent's box, `agent` becomes the program to run. */
MUST_USE bool boot_run(int *agent, struct error *err);
/* The folder of the cgroup that holds the sandbox's processes. -1 if the kernel is not the sandbox's own. */
int boot_cgroup(void);
/* Likewise, the root of the sandbox's disk, under the overlay. */
int boot_disk(void);
/* The path of the block device with this serial number. The caller frees it. */
char *boot_find_disk(const char *serial, struct error *err);
