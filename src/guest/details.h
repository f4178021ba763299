/* What is told about a file only on request: its owners' names, where it leads, and its attributes. */
#pragma once

#include "base/buffer.h"
#include "guest/walk.h"

/* Appends a struct message_details. What cannot be read is left empty. */
void details_put(struct buffer *out, const struct walk_item *item);
/* Replaces the file's attributes by `lines`, in the form that struct message_details has them. */
MUST_USE bool details_set_attributes(const char *path, const char *lines, struct failure *failure);
