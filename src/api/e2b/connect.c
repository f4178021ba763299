#include "api/e2b/connect.h"

#include <string.h>

#include "api/e2b/internal.h"

#define FLAG_END 2

struct code {
    const char *name;
    int status;
};

/* The SDKs take "unavailable" to mean that the sandbox has gone. */
static const struct code codes[ERROR_CODE_COUNT] = {
    [ERROR_INVALID_REQUEST] = {"invalid_argument", 400},
    [ERROR_TOO_LARGE] = {"invalid_argument", 400},
    [ERROR_UNAUTHORIZED] = {"unauthenticated", 401},
    [ERROR_FORBIDDEN] = {"permission_denied", 403},
    [ERROR_PERMISSION_DENIED] = {"permission_denied", 403},
    [ERROR_READ_ONLY_KEY] = {"permission_denied", 403},
    [ERROR_SPENDING_LIMIT_REACHED] = {"permission_denied", 403},
    [ERROR_NOT_FOUND] = {"not_found", 404},
    [ERROR_ALREADY_EXISTS] = {"already_exists", 409},
    [ERROR_CONFLICT] = {"failed_precondition", 400},
    [ERROR_RESOURCE_LIMIT] = {"failed_precondition", 400},
    [ERROR_TOO_MANY_REQUESTS] = {"resource_exhausted", 429},
    [ERROR_NO_CAPACITY] = {"resource_exhausted", 429},
    [ERROR_SANDBOX_STOPPED] = {"unavailable", 503},
    [ERROR_SANDBOX_PAUSED] = {"unavailable", 503},
    [ERROR_TIMEOUT] = {"deadline_exceeded", 504},
};

static struct code code_of(const struct error *error)
{
    return codes[error->code].name ? codes[error->code] : (struct code){"internal", 500};
}

static json_t *describe_failure(const struct error *failure)
{
    return json_pack("{s:s, s:o}", "code", code_of(failure).name, "message", e2b_describe_error(failure));
}

bool connect_unwrap(struct bytes body, struct bytes *message, struct error *err)
{
    struct reader reader = {body};
    uint8_t flags = reader_u8(&reader);
    struct bytes content = reader_bytes(&reader, reader_u32(&reader));
    if (reader.failed || reader.rest.length > 0 || flags != 0)
        return error_set(err, ERROR_INVALID_REQUEST,
                         "The body must be one whole, uncompressed Connect frame");
    *message = content;
    return true;
}

bool connect_read_timeout(const struct call *call, int64_t *milliseconds, struct error *err)
{
    uint64_t asked;
    if (!text_parse_number(http_header(call->exchange, "Connect-Timeout-Ms") ?: "0", 10, INT64_MAX, &asked))
        return error_set(err, ERROR_INVALID_REQUEST, "Connect-Timeout-Ms must be a whole number");
    *milliseconds = (int64_t)MIN(asked, (uint64_t)(SANDBOX_MAX_LEASE_SECONDS * CLOCK_SECOND));
    return true;
}

static bool send_frame(struct call *call, uint8_t flags, json_t *message, struct error *err)
{
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);
    json_decref(message);
    if (!text)
        abort();
    AUTO_BUFFER frame = {0};
    buffer_put_u8(&frame, flags);
    buffer_put_u32(&frame, (uint32_t)strlen(text));
    buffer_put_text(&frame, text);
    return call_write(call, CONNECT_STREAM_TYPE, buffer_bytes(&frame), err);
}

bool connect_send(struct call *call, json_t *message, struct error *err)
{
    return send_frame(call, 0, message, err);
}

void connect_end(struct call *call, const struct error *failure)
{
    struct error err;
    if (send_frame(call, FLAG_END, json_pack("{s:o*}", "error", failure ? describe_failure(failure) : NULL),
                   &err))
        http_end(call->exchange);
}

void connect_refuse(struct call *call, const struct error *failure)
{
    buffer_clear(&call->answer_body);
    call_reply(call, code_of(failure).status, describe_failure(failure));
    call_finish(call, NULL);
}
