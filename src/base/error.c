#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int http_status;
} codes[ERROR_CODE_COUNT] = {
    [ERROR_INTERNAL] = {"internal", 500},
    [ERROR_INVALID_REQUEST] = {"invalid_request", 400},
    [ERROR_UNAUTHORIZED] = {"unauthorized", 401},
    [ERROR_FORBIDDEN] = {"forbidden", 403},
    [ERROR_PERMISSION_DENIED] = {"permission_denied", 403},
    [ERROR_NOT_FOUND] = {"not_found", 404},
    [ERROR_METHOD_NOT_ALLOWED] = {"method_not_allowed", 405},
    [ERROR_ALREADY_EXISTS] = {"already_exists", 409},
    [ERROR_CONFLICT] = {"conflict", 409},
    [ERROR_IMAGE_NOT_BUILT] = {"image_not_built", 409},
    [ERROR_IMAGE_BUILD_FAILED] = {"image_build_failed", 500},
    [ERROR_SANDBOX_STOPPED] = {"sandbox_stopped", 410},
    [ERROR_SANDBOX_FAULT] = {"sandbox_fault", 502},
    [ERROR_TOO_LARGE] = {"too_large", 413},
    [ERROR_TOO_MANY_REQUESTS] = {"too_many_requests", 429},
    [ERROR_RESOURCE_LIMIT] = {"resource_limit", 422},
    [ERROR_ISOLATION_UNAVAILABLE] = {"isolation_unavailable", 422},
    [ERROR_NO_CAPACITY] = {"no_capacity", 503},
    [ERROR_TIMEOUT] = {"timeout", 504},
    [ERROR_DISCONNECTED] = {"disconnected", 400},
    [ERROR_SETUP_REQUIRED] = {"setup_required", 503},
    [ERROR_UNREACHABLE] = {"unreachable", 503},
    [ERROR_SANDBOX_PAUSED] = {"sandbox_paused", 409},
    [ERROR_CANNOT_SAVE] = {"cannot_save", 422},
    [ERROR_CANNOT_RESTORE] = {"cannot_restore", 422},
    [ERROR_READ_ONLY_KEY] = {"read_only_key", 403},
    [ERROR_MAX_COST_EXCEEDED] = {"max_cost_exceeded", 422},
    [ERROR_SPENDING_LIMIT_REACHED] = {"spending_limit_reached", 402},
    [ERROR_POLICY_VIOLATION] = {"policy_violation", 422},
    [ERROR_UPSTREAM_FAILED] = {"upstream_failed", 502},
};

#define FORMAT_INTO(array, format) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        vsnprintf(array, sizeof(array), format, arguments); \
        va_end(arguments); \
    } while (0)

void error_fill(struct error *err, enum error_code code, const char *format, ...)
{
    /* Built apart, because an argument may point into `err`. */
    struct error fresh = {.code = code};
    FORMAT_INTO(fresh.message, format);
    *err = fresh;
}

void error_fill_errno(struct error *err, const char *format, ...)
{
    int saved = errno;
    char what[sizeof(err->message)];
    FORMAT_INTO(what, format);
    errno = saved;
    error_fill(err, ERROR_INTERNAL, "%s: %m", what);
    errno = saved;
}

void error_fill_hint(struct error *err, const char *format, ...)
{
    FORMAT_INTO(err->hint, format);
}

void error_fill_context(struct error *err, const char *format, ...)
{
    char context[sizeof(err->message)];
    FORMAT_INTO(context, format);
    struct error inner = *err;
    error_fill(err, inner.code, "%s: %s", context, inner.message);
    memcpy(err->hint, inner.hint, sizeof(err->hint));
}

const char *error_code_name(enum error_code code)
{
    return codes[code].name;
}

enum error_code error_code_from_name(const char *name)
{
    for (size_t i = 0; i < COUNT(codes); i++)
        if (strcmp(codes[i].name, name) == 0)
            return (enum error_code)i;
    return ERROR_INTERNAL;
}

int error_code_http_status(enum error_code code)
{
    return codes[code].http_status;
}
