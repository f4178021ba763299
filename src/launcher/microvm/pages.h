/* Saving memory that began as a private mapping of a file, at the cost of the pages that were changed. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Writes the pages of this range that are the process's own to `file`, which must hold a copy of the file
 * that was mapped. Pages of zeros become holes. The process must not be changing them. */
MUST_USE bool pages_save_changed(pid_t pid, uintptr_t address, size_t length, int file, struct error *err);
