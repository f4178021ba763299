/* QEMU's system call filter. */
#pragma once

#include "base/error.h"

/* Once, in the launcher. */
MUST_USE bool calls_compile(struct error *err);
/* For good. Needs no_new_privs. */
MUST_USE bool calls_load(struct error *err);
