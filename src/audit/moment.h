/* The times that a search takes. */
#pragma once

#include "base/error.h"

/* An age such as "90s", "15m", "2h" or "7d", a date in UTC, or a time as RFC 3339 has it. The result is above
 * zero. `name` is for the error. */
MUST_USE bool moment_parse(const char *name, const char *text, int64_t now, int64_t *moment,
                           struct error *err);
