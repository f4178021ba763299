/* All that one server's sealed agents share. docs/agents.md describes them. */
#pragma once

#include "sandbox/sandbox.h"

/* What agents take from sandpen.conf and the environment, read while the server is still root. */
struct agents_settings {
    uint64_t max_hops;
    uint64_t handoffs_per_minute; /* from one agent */
    uint64_t turn_seconds;
    uint64_t max_running; /* chats that are served at once */
};

MUST_USE bool agents_settings_load(struct config *config, struct agents_settings *settings,
                                   struct error *err);
void agents_settings_clear(struct agents_settings *settings);

/* Read by every file of this folder, from any thread. */
struct agents {
    struct store *store;
    struct egress *egress;
    struct sandboxes *sandboxes;
    const struct seal_key *key; /* the master key */
    const struct agents_settings *settings;
    struct courier *courier;
};

/* Goes on with whatever an earlier server left in the queues. The arguments must outlive the result. */
struct agents *agents_open(struct store *store, struct egress *egress, struct sandboxes *sandboxes,
                           const struct seal_key *key, const struct agents_settings *settings,
                           struct error *err);
/* Interrupts the turns under way, for the next server to finish. */
void agents_close(struct agents *all);
DEFINE_AUTO(agents, agents_close)
