/* What the server answers to each request, in each revision of the protocol. */
#pragma once

#include "api/mcp/message.h"
#include "api/mcp/scope.h"

/* The revision with no handshake and no sessions, in which each request names its revision. */
#define MCP_STATELESS_REVISION "2026-07-28"

/* Whether it is one of those that begin with `initialize`. */
bool mcp_is_session_revision(const char *revision);
json_t *mcp_refuse_revision(json_t *id, const char *revision);
/* The response to a request. NULL only if the client has left. */
json_t *mcp_answer(const struct mcp_message *request, struct mcp_scope *scope, struct error *err);
