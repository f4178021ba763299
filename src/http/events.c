#include "http/events.h"

#include <string.h>

#include "base/text.h"

#define FIELD "data"

void events_clear(struct events *events)
{
    buffer_free(&events->data);
    buffer_free(&events->line);
}

static void take_line(struct events *events)
{
    struct buffer *line = &events->line;
    if (!events->begun && text_starts_with(buffer_text(line), TEXT_BYTE_ORDER_MARK))
        buffer_drop(line, strlen(TEXT_BYTE_ORDER_MARK));
    events->begun = true;
    events->whole = line->length == 0 && events->data.length > 0;
    if (text_starts_with(buffer_text(line), FIELD ":")) {
        buffer_drop(line, strlen(FIELD ":") + text_starts_with(buffer_text(line), FIELD ": "));
        buffer_put_text(&events->data, events->data.length > 0 ? "\n" : "");
        buffer_put(&events->data, buffer_text(line), line->length);
    }
    buffer_clear(line);
}

bool events_parse(struct events *events, struct bytes *input, struct error *err)
{
    if (events->whole)
        buffer_clear(&events->data);
    events->whole = false;
    struct reader reader = {*input};
    while (reader.rest.length > 0 && !events->whole) {
        uint8_t byte = reader_u8(&reader);
        if (byte == '\r' || (byte == '\n' && !events->after_return))
            take_line(events);
        else if (byte != '\n')
            buffer_put_u8(&events->line, byte);
        events->after_return = byte == '\r';
        if (events->line.length + events->data.length > EVENTS_MAX_SIZE)
            return error_set(err, ERROR_TOO_LARGE, "An event is larger than %zu MiB", EVENTS_MAX_SIZE / MIB);
    }
    *input = reader.rest;
    return true;
}
