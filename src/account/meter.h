/* The meter. A run's lease is reserved at its worst price before the run begins, and readings then turn the
 * reservation into charges. A reading gives totals, and each is one transaction, so one that is lost, late or
 * repeated changes nothing in the end. No time after the lease is charged, so no run exceeds its reservation.
 *
 * Nothing here reads a clock. */
#pragma once

#include "account/price.h"
#include "store/sandbox_record.h"

#define METER_DAY_MS INT64_C(86400000)

struct meter_reading {
    int64_t at;      /* clock_wall */
    uint64_t cpu_ms; /* since the run began; too low, such as 0, if it is not known */
};

/* The most that a lease of this length can cost. */
int64_t meter_worst_micros(const struct rates *rates, const struct sandbox_record *sandbox, int64_t lease_ms);

/* Fails with ERROR_SPENDING_LIMIT_REACHED if the payer's limit for the day has no room for the lease. */
MUST_USE bool meter_reserve(struct store *store, const struct rates *rates,
                            const struct sandbox_record *sandbox, const char *payer, int64_t lease_ms,
                            int64_t now, struct error *err);
/* Starts the reserved run, timed so that it ends at `ends_at`. One that has started is left as it is. */
MUST_USE bool meter_start(struct store *store, uint64_t sandbox, int64_t ends_at, struct error *err);
/* Charges all up to the reading, and gives what that added to the sandbox's cost. */
MUST_USE bool meter_charge(struct store *store, uint64_t sandbox, struct meter_reading reading,
                           int64_t *added_micros, struct error *err);
/* Moves the run's end. If that is later, it fails as meter_reserve does, and `payer` pays for all that is not
 * charged yet. If sooner, the rest of the reservation is freed. */
MUST_USE bool meter_extend(struct store *store, uint64_t sandbox, const char *payer, int64_t ends_at,
                           int64_t now, struct error *err);
/* Charges as meter_charge does, ends the run and frees what is still reserved. It can be repeated. */
MUST_USE bool meter_close(struct store *store, uint64_t sandbox, struct meter_reading reading,
                          int64_t *added_micros, struct error *err);
