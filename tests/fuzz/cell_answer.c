/* Whatever a hub answers, the result stays within its limits, and the count of what is kept stays true. */
#include "cells/collector.h"

#define MAX_OUTPUT ((size_t)16)
#define MAX_RESULTS ((size_t)64)
#define MAX_MARKER ((size_t)64)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct collector *collector)
{
    const struct cell_result *result = collector->result;
    size_t texts = 0, others = 0;
    for (size_t i = 0; i <= result->display_count; i++) {
        const struct cell_display *display =
            i < result->display_count ? &result->displays[i] : &collector->next;
        for (size_t format = 0; format < CELL_FORMAT_COUNT; format++) {
            size_t length = display->formats[format].content.length;
            *(format == CELL_TEXT ? &texts : &others) += length;
            if (length > COLLECTOR_LEAST_TEXT + MAX_MARKER
                || (length > 0 && display->formats[format].state != CELL_PRESENT))
                abort();
        }
    }
    if (texts + others != collector->kept || others > MAX_RESULTS
        || result->display_count > CELL_MAX_DISPLAYS + 1)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CELL_RESULT result = {0};
    AUTO_COLLECTOR collector = collector_new(
        &(struct cell_options){.max_output = MAX_OUTPUT, .max_results = MAX_RESULTS}, NULL, &result);
    struct hub_message message;
    struct error err;
    size_t length;
    for (struct reader input = {{data, size}};
         hub_message_parse(input.rest, &message, &length) == FRAME_WHOLE; reader_bytes(&input, length))
        if (!collector_take(&collector, &message, &err))
            break;
    check(&collector);
    return 0;
}
