#include "agents/dialect.h"

#include "agents/words.h"
#include "base/memory.h"
#include "http/field.h"

#define MAX_TOKENS 1000000000
#define MAX_NAME 256

void model_reply_clear(struct model_reply *reply)
{
    buffer_free(&reply->text);
    for (size_t i = 0; i < reply->call_count; i++) {
        buffer_free(&reply->calls[i].id);
        buffer_free(&reply->calls[i].name);
        buffer_free(&reply->calls[i].arguments);
    }
    *reply = (struct model_reply){0};
}

struct model_tool_call *model_reply_call(struct model_reply *reply, json_int_t index, bool fresh)
{
    for (size_t i = reply->call_count; !fresh && i-- > 0;)
        if (reply->calls[i].index == index)
            return &reply->calls[i];
    if (!fresh || reply->call_count == TURN_MAX_CALLS)
        return NULL;
    reply->calls[reply->call_count].index = index;
    return &reply->calls[reply->call_count++];
}

uint64_t model_reply_count(const json_t *usage, const char *name)
{
    json_int_t count = json_integer_value(json_object_get(usage, name));
    return (uint64_t)MIN(MAX(count, 0), MAX_TOKENS);
}

static json_t *short_text(const struct buffer *text)
{
    return words_new((struct bytes){text->data, MIN(text->length, MAX_NAME)});
}

json_t *model_reply_message(const struct model_reply *reply)
{
    json_t *calls = json_array();
    for (const struct model_tool_call *call = reply->calls; call < reply->calls + reply->call_count; call++) {
        struct error ignored;
        struct bytes arguments = buffer_bytes(&call->arguments);
        json_array_append_new(
            calls,
            json_pack("{s:o, s:o, s:o}", "id",
                      call->id.length ? short_text(&call->id) : json_string(id_text("call_", id_new()).text),
                      "name", short_text(&call->name), "arguments",
                      field_parse_body(arguments, &ignored) ?: words_new(arguments)));
    }
    return json_pack("{s:s, s:o, s:o}", "role", "assistant", "content", words_new(buffer_bytes(&reply->text)),
                     "tool_calls", calls);
}
