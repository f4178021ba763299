/* The head and the tail of output of any length, in bounded memory. */
#pragma once

#include "base/buffer.h"

/* Set `limit`; the rest starts as zero. */
struct capture {
    size_t limit;
    uint64_t total;
    struct buffer head;
    struct buffer tail;
};

void capture_free(struct capture *capture);
void capture_put(struct capture *capture, struct bytes data);
/* Appends at most `limit` of the bytes, cut between characters, with a marker in place of the rest. Gives the
 * number left out. */
uint64_t capture_render(const struct capture *capture, struct buffer *out);
