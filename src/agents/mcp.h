/* Tools from MCP servers. An agent's `mcp_servers` is a list of {name, url or command, secret, kind}, and
 * each server's tool T is offered as NAME__T. */
#pragma once

#include "agents/tool.h"

#define MCP_MAX_SERVERS 16
/* With an agent's own, that is about as many as providers take. */
#define MCP_MAX_TOOLS 112

MUST_USE bool mcp_check_servers(json_t *servers, struct error *err);
/* Of a server that has been checked. */
enum tool_kind mcp_kind_of(const json_t *server);

/* Connects the turn's seat to the agent's servers, unless it is already. */
MUST_USE bool mcp_equip(struct turn *turn, struct error *err);
void mcp_free(struct mcp *mcp);
/* NULL past the last. `mcp` may be NULL. */
const struct agent_tool *mcp_tool_at(const struct mcp *mcp, size_t index);
