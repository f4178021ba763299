/* Keeps refusals, which cost their sender nothing, from filling the disk. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* It starts as zero, and may be used from any thread. */
struct budget {
    uint64_t used;
    uint64_t skipped;
    int64_t ends_at;
};

/* Whether there is room for another record this minute. If so, `detail` is told how many found none. */
bool budget_spend(struct budget *budget, uint64_t per_minute, json_t *detail);
