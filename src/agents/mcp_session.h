/* A client's session with one MCP server: over Streamable HTTP, or over the stdio of a program in a sandbox
 * of its own. */
#pragma once

#include "agents/turn.h"

/* All but `server` starts as zero. */
struct mcp_session {
    json_t *server; /* its declaration */
    json_int_t last_id;
    char *version; /* NULL until it has been initialized */

    struct egress *egress; /* These three for HTTP. */
    struct project_name project;
    char *id;

    struct sandbox *sandbox; /* These two for stdio. */
    struct conduit *conduit;
};

void mcp_session_clear(struct mcp_session *session);
/* Takes over `parameters`, and gives the result. A session that has broken is begun again first. */
json_t *mcp_session_ask(struct mcp_session *session, struct turn *turn, const char *method,
                        json_t *parameters, struct error *err);
