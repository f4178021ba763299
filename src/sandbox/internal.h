/* What the files of this folder share. The registry's lock is taken before a sandbox's, and that before the
 * store's. */
#pragma once

#include <stdatomic.h>

#include "base/thread.h"
#include "egress/network.h"
#include "sandbox/kinds.h"
#include "sandbox/launcher.h"
#include "sandbox/metering.h"
#include "sandbox/sandbox.h"
#include "wire/machine.h"

struct sandboxes {
    struct store *store;
    int launcher;
    struct capacity capacity;
    struct thread_group threads;
    struct egress *egress;

    pthread_mutex_t lock;
    struct sandbox *first; /* those that have not stopped */
    uint64_t count;
    struct isolation_policy policy; /* never changes */
    struct kind_status kinds[ISOLATION_KIND_COUNT];
    bool metering_ended;
    pthread_cond_t metering_changed;
};

struct sandbox {
    struct sandboxes *all;
    struct sandbox *next;
    atomic_uint holders;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct sandbox_record record; /* Only the state, the lease and how it stopped ever change. */
    struct keeper *keeper;        /* These two are NULL while there is no machine. */
    struct door *door;
    struct network *network;      /* Never changes. NULL only if it had stopped before it was found. */
    struct machine_gauges gauges; /* the guest's last answer */
    struct sample latest;         /* of this run */
    struct buffer history;        /* of struct sample */
};

/* ---- registry.c */

/* Takes over the record. */
struct sandbox *sandbox_new(struct sandboxes *all, struct sandbox_record record);
struct sandbox *sandbox_hold(struct sandbox *sandbox);
/* Records a new sandbox, and reserves its lease for its key, if there is room for both and its name is free.
 */
MUST_USE bool registry_admit(struct sandbox *sandbox, struct error *err);
void registry_remove(struct sandbox *sandbox);
/* The sandboxes as they are now, each held, ending with NULL. The caller frees the array. */
struct sandbox **registry_hold_all(struct sandboxes *all);

/* ---- metering.c */

MUST_USE bool metering_begin(struct sandboxes *all, struct error *err);
void metering_end(struct sandboxes *all);
/* Says when the machine ended and what it had used, for the change of state that follows. */
void metering_note_end(struct sandbox *sandbox, int64_t at, uint64_t cpu_ms);
/* Fails with ERROR_MAX_COST_EXCEEDED. */
MUST_USE bool metering_check_cost(const struct sandbox *sandbox, int64_t lease_ms, uint64_t max_cost_micros,
                                  struct error *err);

/* These three need the sandbox's lock, if others can see it. `payer` is a key's id. A sandbox cannot become
 * running without a reservation. */
MUST_USE bool metering_reserve(struct sandbox *sandbox, const char *payer, int64_t lease_ms,
                               struct error *err);
/* Saves the record and, in the same transaction, starts or closes the meter as the state demands. */
MUST_USE bool metering_save_state(struct sandbox *sandbox, struct error *err);
/* Saves the record, if the payer's limit has room for its new lease. */
MUST_USE bool metering_save_lease(struct sandbox *sandbox, const char *payer, struct error *err);

/* ---- options.c */

/* Checks the options, and fills in what they decide. */
MUST_USE bool options_apply(const struct sandbox_options *options, struct sandbox_record *record,
                            struct error *err);
/* `env` is NULL, or an object of variables. */
MUST_USE bool options_check_env(json_t *env, struct error *err);

/* ---- life.c */

/* Takes charge of a sandbox that an earlier server recorded as not stopped. */
void sandbox_adopt(struct sandbox *sandbox);
/* The door of a running sandbox, for the caller to release. */
struct door *sandbox_door(struct sandbox *sandbox, struct error *err);

/* ---- machine.c */

/* Gives a restored machine its own clock, entropy and name. Call it after the greeting, while no thread
 * serves the door. */
MUST_USE bool machine_refresh(struct sandbox *sandbox, struct error *err);
/* False if the guest does not answer promptly. */
MUST_USE bool machine_ask_gauges(struct sandbox *sandbox, struct machine_gauges *gauges);
/* Fills in the figures of a usage with `ask_guest`. */
void machine_complete_usage(struct sandbox *sandbox, struct launch_usage *usage);

/* ---- network.c */

/* Checks the options' rules and secrets, and makes the sandbox's network. */
MUST_USE bool sandbox_plan_network(struct sandbox *sandbox, const struct sandbox_options *options,
                                   struct error *err);
/* Writes the authorities and mirrors into a running sandbox whose disk is new. */
MUST_USE bool sandbox_furnish_network(struct sandbox *sandbox, const struct patience *patience,
                                      struct error *err);

/* ---- process.c */

/* After a new greeting: ends the records of foreground commands, and follows background ones again. */
void process_resume_all(struct sandbox *sandbox);
