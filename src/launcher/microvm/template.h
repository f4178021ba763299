/* Templates: machines/<size>-<host>, each a guest that was saved as soon as it had booted. It has mounted
 * nothing and run nobody's code, so one serves every image and disk. They are only a cache. */
#pragma once

#include "base/error.h"
#include "launcher/microvm/plan.h"

MUST_USE bool template_prepare(struct error *err);
/* The template for the plan's shape, read-only. If there is none, it is booted in the plan's cgroup. */
int template_open(const struct qemu_plan *plan, struct error *err);
