/* Reads server-sent events (the HTML standard, section 9.2.6) in pieces of any size. Only their data is kept.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define EVENTS_MEDIA_TYPE "text/event-stream"
#define EVENTS_MAX_SIZE (8 * MIB)

/* It starts as zero. */
struct events {
    struct buffer data; /* of the event that is whole */
    bool whole;

    struct buffer line;
    bool begun;
    bool after_return;
};

void events_clear(struct events *events);
#define AUTO_EVENTS __attribute__((cleanup(events_clear))) struct events

/* Takes bytes from the front of `input`: all of them, or up to the end of an event, which sets `whole`. */
MUST_USE bool events_parse(struct events *events, struct bytes *input, struct error *err);
