/* Replacing texts in a stream that comes in pieces: placeholders by values on the way out, and values by
 * placeholders on the way back. It holds secrets, so its memory is wiped. */
#pragma once

#include "base/buffer.h"

/* Zero is an empty table. */
struct swaps {
    struct swap *items;
    size_t count;
};

#define AUTO_SWAPS __attribute__((cleanup(swaps_clear))) struct swaps

void swaps_clear(struct swaps *swaps);
/* Copies both. `from` is not empty. */
void swaps_add(struct swaps *swaps, const char *from, const char *to);

/* Appends `text` with each `from` replaced: the leftmost first, and of those the longest. Unless it is the
 * `last` piece, it stops where the rest could be the start of one. Returns how much it took. */
size_t swaps_apply(const struct swaps *swaps, struct bytes text, bool last, struct buffer *out);
/* The same, but overwriting each with asterisks, for where the length must stay. */
size_t swaps_blot(const struct swaps *swaps, struct bytes text, bool last, struct buffer *out);
