/* Showing agents' text, and documents that hold it, for a person to judge. Nothing in them can command a
 * terminal, hide, or pass for a line of ours. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Writes "speaker: text", with each line but the first indented. */
MUST_USE bool sheet_write_speech(int fd, const char *speaker, const json_t *text, struct error *err);
/* Writes each field of an object on a line of its own, and what it holds below it. Nothing is cut. */
MUST_USE bool sheet_write(int fd, const json_t *object, struct error *err);
/* The same of the fields named, up to a NULL, leaving out those that are empty or false. */
MUST_USE bool sheet_write_fields(int fd, const json_t *object, const char *const *names, struct error *err);
