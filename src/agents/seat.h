/* What runs for one conversation while it is in use: its box, its code sandbox and its MCP servers. None of
 * that holds anything that must last. A seat belongs to its chat's thread. */
#pragma once

#include "agents/agent.h"

struct turn;

struct seat {
    struct seat *next;
    uint64_t conversation_id;
    int64_t idle_at;
    struct sandbox *box;

    json_t *equipped_for; /* the part of the agent's definition that the rest was set up from */
    struct sandbox *code;
    struct mcp *mcp;
};

/* The conversation's, from the list or added to it. */
struct seat *seat_take(struct seat **seats, uint64_t conversation_id);
/* Stops the code sandbox and the MCP servers if the agent's hosts, image or servers have changed. */
void seat_follow(struct seat *seat, const struct agent *agent);

/* Each leaves a running sandbox in the slot, with a lease that outlasts the turn. One for code reaches the
 * package registries and the agent's hosts. `secret` may be NULL. */
MUST_USE bool seat_need_box(struct turn *turn, struct error *err);
MUST_USE bool seat_need_sandbox(struct turn *turn, struct sandbox **slot, const char *secret,
                                struct error *err);
/* Marks the sandbox as untrusted if the conversation is. */
MUST_USE bool seat_pass_mark(const struct turn *turn, struct sandbox *sandbox, struct error *err);
/* Stops what is in a slot, if anything. */
void seat_empty(struct sandbox **slot);

enum seat_keeping {
    SEAT_KEEP_WARM,     /* those whose idle time has not run out */
    SEAT_KEEP_EXISTING, /* and whose conversations still exist */
    SEAT_KEEP_NONE,
};

void seat_release_idle(struct agents *all, struct seat **seats, enum seat_keeping keeping);
int64_t seat_next_idle(const struct seat *seats);
/* Stops the sandboxes of an earlier server's seats. */
MUST_USE bool seat_sweep(struct agents *all, struct error *err);
