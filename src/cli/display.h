/* Passing on what a sandbox printed. A pipe or a file gets the bytes unchanged. On a terminal they stay text,
 * so that they cannot set its clipboard, make it type, or redraw what it has shown. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct display {
    int fd;
    bool escaping;
    uint8_t held[4]; /* the start of a character that the last piece cut off */
    size_t held_length;
};

/* With `raw`, the user has lent the sandbox the terminal. */
struct display display_on(int fd, bool raw);
MUST_USE bool display_write(struct display *display, struct bytes piece, struct error *err);
/* Shows what is still held. */
MUST_USE bool display_finish(struct display *display, struct error *err);
