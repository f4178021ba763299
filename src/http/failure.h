/* Reading the API's error object: {"error": {"code", "message", "hint"}}. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Fills `err` from `document`, which may be NULL. False, with `err` untouched, if it has another shape. */
bool http_failure_read(const json_t *document, struct error *err);
