/* One line on standard error for each event, with the time. Control characters are escaped, so a message may
 * quote a client or a sandbox. */
#pragma once

#include "base/error.h"

void log_info(const char *format, ...) PRINTF(1);
void log_error(const struct error *err);
