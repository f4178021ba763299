/* One line on standard error for each event, with the time. Control characters are escaped, so a message may
 * quote a client or a sandbox. */
#pragma once

#include "base/error.h"

/* A list of these ends with an empty row. */
struct log_field {
    const char *name;
    const char *value;
    bool is_number;
};

/* From now on each line is a JSON object. Call it before any thread starts. */
void log_use_json(void);
void log_event(const char *message, const struct log_field *fields);
void log_info(const char *format, ...) PRINTF(1);
void log_error(const struct error *err);
