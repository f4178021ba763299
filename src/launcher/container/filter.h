/* A container's system call filter. */
#pragma once

#include "base/error.h"

/* Once, in the launcher. */
MUST_USE bool filter_compile(struct error *err);
/* For good, for this process and all it starts. Needs SYS_ADMIN or no_new_privs. */
MUST_USE bool filter_load(struct error *err);
