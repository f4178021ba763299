/* Agents' tools, and the one place where a call is checked: the grant, the rule of docs/guard.md, the
 * `untrusted` mark and the audit trail. A tool's own code checks only its arguments. */
#pragma once

#include "agents/turn.h"

#define TOOL_MAX_NAME 64
/* A longer result is cut, and says so. */
#define TOOL_MAX_RESULT (64 * KIB)

enum tool_kind {
    TOOL_INSIDE,  /* It changes only the database, in the transaction that records it. So it must not wait. */
    TOOL_NEUTRAL, /* It reaches out, and brings in no outside text. */
    TOOL_READS,   /* The conversation is marked before it runs. */
    TOOL_EXECUTES, /* It must pass the conversation's mark on to its sandbox, or else refuse. */
};

struct tool_use {
    struct turn *turn;
    const struct agent_tool *tool;
    json_t *arguments; /* an object, from the box */
    struct buffer result;
    json_t *detail; /* for the audit record, in the clear */
};

struct agent_tool {
    const char *name;
    const char *description;
    const char *parameters; /* a JSON Schema, as text */
    enum tool_kind kind;
    /* The model is told of a failure's message and hint, and the turn goes on. */
    bool (*run)(struct tool_use *use, struct error *err);
    /* May be NULL. Fails, with a hint, if the tool cannot work yet for this agent. It must not wait. */
    bool (*is_ready)(struct agents *all, const struct agent *agent, struct error *err);
    /* May be NULL. Appends to the description. */
    void (*elaborate)(const struct turn *turn, struct buffer *description);
    void *context;
};

/* For `parameters`. */
#define TOOL_SCHEMA(properties, required) \
    "{\"type\": \"object\", \"properties\": {" properties "}, \"required\": [" required \
    "], \"additionalProperties\": false}"
#define TOOL_FIELD(name, type, description) \
    "\"" name "\": {\"type\": \"" type "\", \"description\": \"" description "\"}"
#define TOOL_LIST(name, description) \
    "\"" name "\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}, \"description\": \"" description \
    "\"}"

extern const struct agent_tool tool_read_file, tool_write_file, tool_list_dir, tool_http_fetch,
    tool_web_search, tool_sandbox_exec, tool_hand_off, tool_create_agent, tool_request_access;

/* One of those, or NULL. */
const struct agent_tool *tool_find(const char *name);
/* Appends the names that can be granted. */
void tool_put_names(struct buffer *out);
/* Fails if a tool is not known, or with ERROR_POLICY_VIOLATION if the agent could both read and execute. */
MUST_USE bool tool_check_grants(const struct agent *agent, struct error *err);

/* A new list of {name, description, parameters}: all that the turn may call. */
json_t *tool_offers(const struct turn *turn);
/* `call` has `id`, `name` and `arguments`. Gives the result as a new message, which is in the history by
 * then. */
json_t *tool_call(struct turn *turn, json_t *call, struct error *err);
/* Says that the turn has had its rounds. False. */
bool tool_fail_rounds(const struct turn *turn, struct error *err);
