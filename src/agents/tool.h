/* Agents' tools, and the one place where a call is checked: the grant, the rule of docs/guard.md, the
 * `untrusted` mark and the audit trail. A tool's own code checks only its arguments. */
#pragma once

#include "agents/turn.h"

#define TOOL_MAX_NAME 64
/* A longer result is cut, and says so. */
#define TOOL_MAX_RESULT (256 * KIB)

struct agent_tool {
    const char *name;
    const char *description;
    const char *parameters;  /* a JSON Schema, as text */
    bool reads_outside_text; /* The conversation is marked before it runs. */
    bool executes;           /* It must mark its sandbox if the conversation is marked. */
    /* `arguments` is an object from the box. The result need not be UTF-8. The model is told of a failure's
     * message and hint, and the turn goes on. */
    bool (*run)(struct turn *turn, json_t *arguments, struct buffer *result, struct error *err);
    /* May be NULL. Fails, with a hint, if the tool cannot work yet for this agent. It must not wait. */
    bool (*is_ready)(struct agents *all, const struct agent *agent, struct error *err);
    void *context; /* the tool's own, which `run` finds in turn->tool */
};

/* Each list ends with an empty row, and is named in tool_list.c. An agent is granted these by name. */
extern const struct agent_tool handoff_tools[];

/* NULL if no list has it. */
const struct agent_tool *tool_find(const char *name);

/* ---- What one turn may call */

/* Adds a tool that no list has, such as an MCP server's. The row must last until the turn ends. False if the
 * name is taken or not one that models accept, or if the turn has too many. */
bool toolbox_add(struct turn *turn, const struct agent_tool *tool);
/* Calls `release` as the turn ends, last in, first out. */
void toolbox_defer(struct turn *turn, void (*release)(void *context), void *context);
