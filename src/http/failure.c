#include "http/failure.h"

bool http_failure_read(const json_t *document, struct error *err)
{
    const json_t *error = json_object_get(document, "error");
    const char *code = json_string_value(json_object_get(error, "code"));
    const char *message = json_string_value(json_object_get(error, "message"));
    const char *hint = json_string_value(json_object_get(error, "hint"));
    if (!code || !message)
        return false;
    error_fill(err, error_code_from_name(code), "%s", message);
    error_fill_hint(err, "%s", hint ? hint : "");
    return true;
}
