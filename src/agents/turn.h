/* A turn: all that an agent does about one message. The box asks for model calls and tool calls, and the
 * host answers each from what it knows itself.
 *
 * Between the box, the history and the providers, a message is
 *
 *     {"role": "user" | "assistant" | "tool", "content": TEXT, "tool_calls": [{"id", "name", "arguments"}],
 *      "tool_call_id", "is_error"}
 *
 * and an offer of a tool is {"name", "description", "parameters"}. */
#pragma once

#include "agents/agent.h"
#include "agents/conversation.h"

struct agent_tool;

/* It belongs to one thread. */
struct turn {
    struct agents *all;
    const struct agent *agent; /* read afresh before each call, so keep nothing of it between calls */
    struct conversation *conversation;
    struct caller caller;          /* from agent_caller */
    struct patience patience;      /* It ends with the turn's time, or when the turn is interrupted. */
    uint64_t message_id;           /* what the turn answers */
    uint64_t step;                 /* which call this is. A turn that a crash repeats counts alike. */
    uint64_t hops;                 /* how many hand-offs have led here */
    const struct agent_tool *tool; /* the one that is running */
    struct toolbox *toolbox;
};

/* Audits something that the agent did, with its name, its conversation and its key. `detail` holds what may
 * be read in the clear, and `content`, which may be NULL, what is sealed. It takes over both. */
MUST_USE bool turn_audit(struct turn *turn, const char *type, const char *outcome, json_t *detail,
                         json_t *content, struct error *err);
