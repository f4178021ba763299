/* What the server tells its operator about requests: counts for Prometheus, and lines for the log. */
#pragma once

#include "api/call.h"

/* `failure` is NULL if it succeeded. `started` is a reading of clock_now. */
void health_note_request(const struct call *call, int64_t started, const struct error *failure);
