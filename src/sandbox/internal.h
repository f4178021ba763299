/* What the files of this folder share. The registry's lock is taken before a sandbox's, and that before the
 * store's. */
#pragma once

#include <stdatomic.h>

#include "base/thread.h"
#include "sandbox/kinds.h"
#include "sandbox/launcher.h"
#include "sandbox/sandbox.h"
#include "wire/machine.h"

struct sandboxes {
    struct store *store;
    int launcher;
    struct capacity capacity;
    struct thread_group threads;

    pthread_mutex_t lock;
    struct sandbox *first; /* those that have not stopped */
    uint64_t count;
    struct isolation_policy policy; /* never changes */
    struct kind_status kinds[ISOLATION_KIND_COUNT];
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
    struct machine_gauges gauges; /* the guest's last answer */
};

/* ---- registry.c */

/* Takes over the record. */
struct sandbox *sandbox_new(struct sandboxes *all, struct sandbox_record record);
struct sandbox *sandbox_hold(struct sandbox *sandbox);
/* Records a new sandbox, if there is room for it and its name is free. */
MUST_USE bool registry_admit(struct sandbox *sandbox, struct error *err);
void registry_remove(struct sandbox *sandbox);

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

/* ---- process.c */

/* After a new greeting: ends the records of foreground commands, and follows background ones again. */
void process_resume_all(struct sandbox *sandbox);
