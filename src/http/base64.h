/* Padded, standard base64. Each appends to `out`. */
#pragma once

#include "base/buffer.h"

void base64_put(struct buffer *out, struct bytes bytes);
/* False for any other text. */
MUST_USE bool base64_put_decoded(struct buffer *out, struct bytes text);
