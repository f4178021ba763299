/* The meters of running sandboxes, and the ledger that they write to. Money is in micro-dollars. */
#pragma once

#include "base/id.h"
#include "store/project_record.h"

struct rates {
    int64_t vcpu_hour_micros;
    int64_t gib_hour_micros;
};

/* One run of a sandbox: from its start or waking to its stop or pause. */
struct meter_record {
    uint64_t sandbox;
    struct id_text key_id; /* who pays */
    struct project_name project;
    uint32_t vcpu;
    uint32_t memory_mib;
    struct rates rates;
    int64_t started_at; /* While this is 0, so is `metered_at`, and `ends_at` is the lease's length. */
    int64_t metered_at; /* All time before this is in the ledger. */
    int64_t ends_at;
    int64_t cpu_us;    /* charged so far */
    int64_t remainder; /* what is owed beyond whole micro-dollars, in PRICE_PARTS */
    int64_t reserved_micros;
};

/* Leaves record->sandbox 0 if there is none. */
MUST_USE bool store_find_meter(struct store *store, uint64_t sandbox, struct meter_record *record,
                               struct error *err);
MUST_USE bool store_put_meter(struct store *store, const struct meter_record *record, struct error *err);
MUST_USE bool store_remove_meter(struct store *store, uint64_t sandbox, struct error *err);

struct amounts {
    int64_t cost_micros;
    int64_t running_ms;
    int64_t cpu_us;  /* as charged */
    int64_t free_ms; /* of the running time */
};

/* What one key owes for one sandbox on one day. */
struct charge {
    int64_t day; /* since 1970, in UTC */
    uint64_t sandbox;
    struct id_text key_id;
    struct project_name project;
    struct amounts amounts;
};

/* Adds to the ledger, to the key's total for the day and to the sandbox's cost. Needs a transaction. */
MUST_USE bool store_add_charge(struct store *store, const struct charge *charge, struct error *err);

struct spending {
    int64_t spent_micros;    /* on that day */
    int64_t reserved_micros; /* the most that its leases can still cost */
};

MUST_USE bool store_read_spending(struct store *store, const char *key_id, int64_t day,
                                  struct spending *spending, struct error *err);
/* Gives KEY_NO_LIMIT, or else holds the key against every other transaction until this one ends. */
MUST_USE bool store_lock_limit(struct store *store, const char *key_id, int64_t *limit_micros,
                               struct error *err);

struct charge_visitor {
    /* `labels` is the sandbox's, as JSON. It must not wait. */
    void (*visit)(const struct charge *charge, const char *key_name, const char *labels, void *context);
    void *context;
};

/* Oldest first, a part at a time, so that a long report holds nobody up. `project` is NULL for all. */
MUST_USE bool store_list_charges(struct store *store, int64_t first_day, int64_t last_day,
                                 const char *project, struct charge_visitor visitor, struct error *err);
