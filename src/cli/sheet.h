/* Showing agents' text, and documents that hold it, for a person to judge. Nothing in them can command a
 * terminal, hide, or pass for a line of ours. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends the text and a newline, with `margin` before each line but the first. */
void sheet_put_text(struct buffer *out, const json_t *text, const char *margin);
/* Writes each field of an object on a line of its own, and what it holds below it. Nothing is cut. */
MUST_USE bool sheet_write(int fd, const json_t *object, struct error *err);
/* The same of the fields named, up to a NULL, leaving out those that are empty or false. */
MUST_USE bool sheet_write_fields(int fd, const json_t *object, const char *const *names, struct error *err);
