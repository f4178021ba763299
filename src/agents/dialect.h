/* The providers' wire formats, as pure functions. Messages are as docs/door.md has them, and come from a box,
 * so any field may be missing or of another type. */
#pragma once

#include <jansson.h>

#include "agents/turn.h"
#include "http/parser.h"

struct model_request {
    const char *model;
    const char *system;
    const json_t *messages;
    const json_t *tools; /* a list of {name, description, parameters} */
    bool must_answer;    /* It may call no more tools. */
    uint64_t max_output_tokens;
};

/* What has come of a reply so far. It starts as zero. */
struct model_reply {
    struct buffer text;
    struct model_tool_call {
        json_int_t index; /* the provider's */
        struct buffer id, name, arguments;
    } calls[TURN_MAX_CALLS];
    size_t call_count;
    uint64_t input_tokens, output_tokens; /* 0 if it has not said */
    bool finished;
    bool cut; /* by the limit on output */
};

void model_reply_clear(struct model_reply *reply);
#define AUTO_MODEL_REPLY __attribute__((cleanup(model_reply_clear))) struct model_reply

/* The call with this index, or with `fresh` a new one. NULL if there is none, or no room. */
struct model_tool_call *model_reply_call(struct model_reply *reply, json_int_t index, bool fresh);
/* A count of tokens from a provider, held to what is possible. */
uint64_t model_reply_count(const json_t *usage, const char *name);
/* As a new message. Arguments that are no JSON object, or nest too deeply, stay a string. */
json_t *model_reply_message(const struct model_reply *reply);
/* A new list. A provider refuses a history with a name that a model made up, and with `plain_ids` one with
 * another provider's odd or repeated ids. So those are replaced, in each call and in its result. */
json_t *model_tidy_messages(const json_t *messages, bool plain_ids);

struct dialect {
    const char *path;
    const char *key_header;
    const char *key_prefix;
    struct http_field version; /* a header; or none */
    json_t *(*encode)(const struct model_request *request);
    /* One event of the stream. An error that is worth a retry is ERROR_UNREACHABLE. */
    bool (*take_event)(struct model_reply *reply, const json_t *event, struct error *err);
};

extern const struct dialect dialect_openai, dialect_compatible, dialect_anthropic;

/* The offline provider. */
void mock_reply(const struct model_request *request, struct model_reply *reply);
