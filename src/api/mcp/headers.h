/* What Streamable HTTP demands of a request's headers. */
#pragma once

#include "api/mcp/message.h"
#include "http/server.h"

/* Fails with ERROR_FORBIDDEN if a web page of another site sent the request. */
MUST_USE bool mcp_check_origin(const struct http_exchange *exchange, struct error *err);
/* The error response for a request whose revision is not served, or whose headers and body disagree. NULL if
 * all is well. */
json_t *mcp_refuse_headers(const struct http_exchange *exchange, const struct mcp_message *request);
