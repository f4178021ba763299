/* What a sandbox's time costs. Money is in micro-dollars, and no sum here is ever rounded up. */
#pragma once

#include "base/config.h"
#include "store/meter_record.h"

#define PRICE_DEFAULT_RATES ((struct rates){.vcpu_hour_micros = 25000, .gib_hour_micros = 7500})
#define PRICE_MAX_RATE 1000000000
/* The least processor time that is charged for each millisecond: 0.05 vCPU. */
#define PRICE_LEAST_CPU_US 50

/* Exact prices are counted in parts of a micro-dollar, so small steps add up to the same as one large. */
#define PRICE_PARTS (INT64_C(3600000000) * 1024)

/* The section [cost], over the defaults. */
MUST_USE bool price_load_rates(struct config *config, struct rates *rates, struct error *err);

__int128 price_exact(const struct rates *rates, uint32_t memory_mib, int64_t milliseconds, int64_t cpu_us);
/* With every processor busy throughout. */
__int128 price_worst(const struct rates *rates, uint32_t vcpu, uint32_t memory_mib, int64_t milliseconds);

/* A struct, so that price_text(...).text can be used inside an expression. */
struct price_text {
    char text[32];
};

/* Such as "$5.00" or "$0.03125". */
struct price_text price_text(int64_t micros);
/* Dollars with up to six decimals, below a billion, perhaps after a "$". */
MUST_USE bool price_parse(const char *text, int64_t *micros);
