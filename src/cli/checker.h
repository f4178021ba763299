/* Running the checker in the Python package, which reads CrewAI projects. `words` end with NULL. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Becomes it, and so returns only on failure. */
MUST_USE bool checker_become(const char *const *words, struct error *err);
/* The JSON object that it prints. If that has an `error`, this fails with it. */
json_t *checker_ask(const char *const *words, struct error *err);
