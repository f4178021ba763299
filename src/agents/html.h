/* A web page as the text that a reader would see. It is a rough guide for a model, and no filter. */
#pragma once

#include "base/buffer.h"

/* Leaves out tags, comments, scripts and styles. A link's address follows its text, in brackets. */
void html_put_text(struct buffer *out, const char *page);
