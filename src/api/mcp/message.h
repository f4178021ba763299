/* JSON-RPC messages as the Model Context Protocol has them, for the endpoint and for `sandpen mcp`. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

#define MCP_PATH "/sandpen/mcp"
#define MCP_MAX_MESSAGE (8 * MIB)
#define MCP_MAX_ID 256
#define MCP_META "io.modelcontextprotocol/"

enum mcp_code {
    MCP_PARSE_ERROR = -32700,
    MCP_INVALID_REQUEST = -32600,
    MCP_METHOD_NOT_FOUND = -32601,
    MCP_INVALID_PARAMS = -32602,
    MCP_INTERNAL_ERROR = -32603,
    MCP_HEADER_MISMATCH = -32020,
    MCP_UNSUPPORTED_VERSION = -32022,
};

/* All but `whole` is borrowed from that. */
struct mcp_message {
    json_t *whole;
    json_t *id;         /* a string or an integer; NULL in a notification */
    const char *method; /* NULL in a response */
    json_t *params;     /* This and the next are objects, or NULL. */
    json_t *meta;
    const char *revision; /* NULL unless it names its own, as requests do from 2026-07-28 on */
    enum mcp_code fault;  /* why it did not parse */
};

void mcp_message_clear(struct mcp_message *message);
#define AUTO_MCP_MESSAGE __attribute__((cleanup(mcp_message_clear))) struct mcp_message

/* After a failure, `fault` is set, and so is `id` if that could be read. */
MUST_USE bool mcp_message_parse(struct bytes text, struct mcp_message *message, struct error *err);
/* NULL unless that member is a string with no NUL in it. */
const char *mcp_text(const json_t *object, const char *name);
/* The id that the message cancels, or NULL. */
json_t *mcp_message_cancels(const struct mcp_message *message);

/* The message, and the hint if there is one. */
void mcp_put_error(struct buffer *out, const struct error *why);
/* An error response. `id` may be NULL. */
json_t *mcp_error(json_t *id, enum mcp_code code, const struct error *why);
/* Appends the message on one line, with no newline, and releases it. */
void mcp_put(struct buffer *out, json_t *message);
