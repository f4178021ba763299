/* Identifiers: random, non-zero 64-bit numbers, written as a prefix and 16 hex digits. They are not secrets.
 */
#pragma once

#include "base/auto.h"

#define ID_SANDBOX "sbx-"
#define ID_COMMAND "cmd-"

/* A struct, so that id_text(...).text can be used inside an expression. */
struct id_text {
    char text[32];
};

void id_random_bytes(void *data, size_t length);
uint64_t id_new(void);
/* The prefix has 15 characters at most. */
struct id_text id_text(const char *prefix, uint64_t id);
/* Accepts exactly what id_text writes. */
MUST_USE bool id_parse(const char *prefix, const char *text, uint64_t *id);
