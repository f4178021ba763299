/* A status line for long work, on standard error. It is drawn only on a terminal. */
#pragma once

#include "base/buffer.h"

#define PROGRESS_INTERVAL 125

/* Zero is one that has nothing to show yet. */
struct progress {
    struct buffer text;
    uint64_t bytes; /* shown if not 0 */
    int64_t started;
    int64_t drawn; /* 0 while the line is blank */
};

#define AUTO_PROGRESS __attribute__((cleanup(progress_end))) struct progress

/* Names the work. The line first appears once that has taken a moment. */
void progress_set(struct progress *progress, const char *text);
/* Names the next step of the work. With no terminal, it is printed as a message. */
void progress_step(struct progress *progress, const char *text);
/* Redraws the line if that is due. */
void progress_tick(struct progress *progress);
/* Blanks the line, so that a message can be printed. */
void progress_clear(struct progress *progress);
void progress_end(struct progress *progress);
