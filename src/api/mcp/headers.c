#include "api/mcp/headers.h"

#include <string.h>

#include "api/mcp/method.h"
#include "base/text.h"
#include "http/base64.h"

#define ENCODED_START "=?base64?"
#define ENCODED_END "?="

static bool is_loopback(const char *authority)
{
    static const char *const hosts[] = {"localhost", "127.0.0.1", "[::1]"};
    for (size_t i = 0; i < COUNT(hosts); i++)
        if (text_starts_with(authority, hosts[i]) && strchr(":", authority[strlen(hosts[i])]))
            return true;
    return false;
}

/* After DNS rebinding, Origin and Host agree. So they must also be a name that nobody can rebind. */
bool mcp_check_origin(const struct http_exchange *exchange, struct error *err)
{
    const char *origin = http_header(exchange, "Origin"), *host = http_header(exchange, "Host") ?: "";
    if (!origin)
        return true;
    bool web = text_starts_with(origin, "http://") || text_starts_with(origin, "https://");
    if (web && text_equal(strchr(origin, '/') + 2, host) && is_loopback(host))
        return true;
    error_fill(err, ERROR_FORBIDDEN, "A web page at %.100s may not use MCP here", origin);
    return error_hint(err, "Use a client that sends no Origin header.");
}

static bool mirrors(const struct http_exchange *exchange, const char *name, const char *value, bool encodable,
                    struct error *err)
{
    const char *header = http_header(exchange, name);
    if (!header)
        return error_set(err, ERROR_INVALID_REQUEST, "The header %s is missing", name);
    AUTO_BUFFER encoded = {0};
    buffer_put_text(&encoded, ENCODED_START);
    base64_put(&encoded, bytes_of_text(value));
    buffer_put_text(&encoded, ENCODED_END);
    return text_equal(header, value) || (encodable && text_equal(header, buffer_text(&encoded)))
           || error_set(err, ERROR_INVALID_REQUEST, "The header %s does not match the body", name);
}

json_t *mcp_refuse_headers(const struct http_exchange *exchange, const struct mcp_message *request)
{
    struct error why;
    const char *header = http_header(exchange, "MCP-Protocol-Version");
    if (!request->revision && (!header || mcp_is_session_revision(header)))
        return NULL;
    if (!request->revision && !text_equal(header, MCP_STATELESS_REVISION))
        return mcp_refuse_revision(request->id, header);
    if (!request->revision
        || !json_is_object(json_object_get(request->meta, MCP_META "clientCapabilities"))) {
        error_fill(&why, ERROR_INVALID_REQUEST,
                   "_meta must hold " MCP_META "protocolVersion and " MCP_META "clientCapabilities");
        return mcp_error(request->id, MCP_INVALID_PARAMS, &why);
    }

    const char *name = text_equal(request->method, "tools/call") ? mcp_text(request->params, "name") : NULL;
    if (!mirrors(exchange, "MCP-Protocol-Version", request->revision, false, &why))
        return mcp_error(request->id, MCP_HEADER_MISMATCH, &why);
    if (!text_equal(request->revision, MCP_STATELESS_REVISION))
        return mcp_refuse_revision(request->id, request->revision);
    if (!mirrors(exchange, "Mcp-Method", request->method, false, &why)
        || (name && !mirrors(exchange, "Mcp-Name", name, true, &why)))
        return mcp_error(request->id, MCP_HEADER_MISMATCH, &why);
    return NULL;
}
