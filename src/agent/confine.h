/* sandpen-agent's last lock on itself, before it reads anything that a model wrote. */
#pragma once

#include "base/auto.h"

/* From here on it can only use its door and its memory. Any other system call ends it. */
MUST_USE bool confine(void);
