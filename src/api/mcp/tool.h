/* The tools. To add one, define it in its group's file, declare it here and list it in tool.c. */
#pragma once

#include "api/mcp/scope.h"

#define MCP_MAX_OUTPUT (16 * KIB) /* of stdout, of stderr, and of each text that a cell shows */
#define MCP_MAX_TEXT (64 * KIB)   /* of a whole result */

/* One call of a tool. */
struct mcp_use {
    struct call *call;
    struct mcp_scope *scope;
    json_t *arguments;  /* without `sandbox` */
    const char *wanted; /* that argument, or NULL */

    struct sandbox *sandbox; /* after mcp_use_find */
    bool made;

    struct buffer text; /* any bytes */
    json_t *images;     /* a list of content blocks */
    bool failed;        /* The code ran, and went wrong. */
};

struct mcp_tool {
    const char *name;
    const char *description;
    const char *properties; /* of its schema, as a JSON object; `sandbox` is added */
    const char *required[3];
    bool read_only;
    bool (*run)(struct mcp_use *use, struct error *err);
};

#define MCP_FIELD(name, type, description) \
    "\"" name "\": {\"type\": \"" type "\", \"description\": \"" description "\"}"

extern const struct mcp_tool mcp_tool_exec, mcp_tool_python, mcp_tool_read_file, mcp_tool_write_file,
    mcp_tool_list_files, mcp_tool_preview, mcp_tool_pause, mcp_tool_fork, mcp_tool_stop;

/* Finds or makes the sandbox. A tool reads its arguments first, so that a mistake starts nothing. */
MUST_USE bool mcp_use_find(struct mcp_use *use, struct error *err);
/* The same, and has it running with a lease that outlasts work of this length. */
MUST_USE bool mcp_use_wake(struct mcp_use *use, int64_t work_ms, struct error *err);

json_t *mcp_tools_describe(void);
const struct mcp_tool *mcp_tool_named(const char *name);
/* The result, which is also where the model learns of a failure. NULL only if the client has left. */
json_t *mcp_tool_call(const struct mcp_tool *tool, struct mcp_scope *scope, json_t *arguments,
                      struct error *err);
