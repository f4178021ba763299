/* Gathers a cell's result from the hub's messages, in bounded memory whatever they are. */
#pragma once

#include "cells/cell.h"
#include "cells/message.h"

/* A result's text may have this much even when there is no room left. */
#define COLLECTOR_LEAST_TEXT KIB

struct collector {
    struct cell_result *result;
    const struct cell_listener *listener; /* may be NULL */
    size_t max_output;
    size_t max_results;
    struct capture *copies; /* NULL, or two that get stdout and stderr too */

    size_t kept; /* bytes, in the results and in the formats below */
    struct cell_display next;
    struct capture next_text;
    uint64_t output_offset;

    bool ended;
    uint8_t endings; /* enum hub_ending */
    uint8_t exit_code;
};

#define AUTO_COLLECTOR __attribute__((cleanup(collector_free))) struct collector

struct collector collector_new(const struct cell_options *options, const struct cell_listener *listener,
                               struct cell_result *result);
void collector_free(struct collector *collector);
/* Takes output, a part, a result or the end. Anything else is malformed. */
MUST_USE bool collector_take(struct collector *collector, const struct hub_message *message,
                             struct error *err);
