/* The machine, as QEMU's command line describes it. */
#pragma once

#include "base/buffer.h"
#include "launcher/microvm/plan.h"

/* Appends the program and its arguments, each with a NUL after it. A change to the devices needs a new
 * SAVED_VERSION. */
void arguments_put(struct buffer *out, const struct qemu_plan *plan);
