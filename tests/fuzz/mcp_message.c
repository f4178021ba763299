/* The input as a message from an MCP client. Whatever it is, the refusal of it is a message on one line. */
#include <string.h>

#include "api/mcp/message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    AUTO_MCP_MESSAGE message = {0};
    if (mcp_message_parse((struct bytes){data, size}, &message, &err)) {
        if ((message.params && !json_is_object(message.params)) || (message.revision && !message.meta)
            || (message.id && mcp_message_cancels(&message)))
            abort();
        error_fill(&err, ERROR_NOT_FOUND, "There is no method %.100s", message.method ?: "");
    }

    AUTO_BUFFER line = {0};
    AUTO_MCP_MESSAGE refusal = {0};
    mcp_put(&line, mcp_error(message.id, message.fault, &err));
    if (memchr(line.data, '\n', line.length) || !mcp_message_parse(buffer_bytes(&line), &refusal, &err)
        || refusal.method || (message.id && !json_equal(message.id, refusal.id)))
        abort();
    return 0;
}
