/* Reads the meters of running sandboxes, and keeps their latest readings for charts. */
#pragma once

#include "account/meter.h"
#include "sandbox/sandbox.h"

#define METERING_HISTORY 120

/* `cpu_ms` counts from the sandbox's start or waking, and `cost_micros` over its whole life. */
struct sample {
    int64_t at; /* clock_wall */
    uint64_t cpu_ms;
    uint64_t memory_bytes;
    uint64_t disk_bytes;
    int64_t cost_micros;
};

/* Brings the cost of a running sandbox up to now. Otherwise it is a few seconds behind. */
void metering_refresh(struct sandbox *sandbox);
/* The same, to within a second, for all that the caller reaches. */
void metering_catch_up(struct sandboxes *all, const struct caller *caller);
/* Oldest first, ending with the present. They are kept in memory, and only while the sandbox runs. */
size_t metering_history(struct sandbox *sandbox, struct sample samples[METERING_HISTORY + 1]);
struct rates metering_rates(const struct sandboxes *all);
