/* In a microVM, sandpen-init boots a sealed agent's box and then makes way for sandpen-agent. */
#pragma once

#include "base/error.h"

/* Returns only if that fails. `program` is sandpen-agent. */
void sealing_run(int program, struct error *err);
