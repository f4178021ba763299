/* sandpen-agent's end of the door. It serves one turn at a time, and refuses every other request. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

struct line {
    bool greeted;
    bool closed;     /* for good */
    uint32_t stream; /* of the turn under way, or 0 */
    size_t credit;
    size_t consumed;
    bool whole; /* `document` has ended */
    struct buffer document;
    struct buffer input;
};

/* Waits for a turn, and gives its task. NULL once the door has closed. */
json_t *line_await_turn(struct line *line);
/* Takes over `call`, and gives the host's reply. NULL if the host has ended the turn. */
json_t *line_call(struct line *line, json_t *call);
