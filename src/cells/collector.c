#include "cells/collector.h"

#include "base/memory.h"

#define MAX_ERROR_NAME ((size_t)256)

const struct cell_format_info cell_formats[CELL_FORMAT_COUNT] = {
    [CELL_TEXT] = {"text"},         [CELL_PNG] = {"png", true},
    [CELL_JPEG] = {"jpeg", true},   [CELL_GIF] = {"gif", true},
    [CELL_SVG] = {"svg"},           [CELL_HTML] = {"html"},
    [CELL_MARKDOWN] = {"markdown"}, [CELL_LATEX] = {"latex"},
    [CELL_JSON] = {"json"},         [CELL_JAVASCRIPT] = {"javascript"},
    [CELL_PDF] = {"pdf", true},     [CELL_CHART] = {"chart"},
    [CELL_TABLE] = {"data"},
};

static void display_free(struct cell_display *display)
{
    for (size_t i = 0; i < CELL_FORMAT_COUNT; i++)
        buffer_free(&display->formats[i].content);
}

static size_t display_size(const struct cell_display *display)
{
    size_t size = 0;
    for (size_t i = 0; i < CELL_FORMAT_COUNT; i++)
        size += display->formats[i].content.length;
    return size;
}

void cell_result_free(struct cell_result *result)
{
    command_result_free(&result->command);
    for (size_t i = 0; i < result->display_count; i++)
        display_free(&result->displays[i]);
    free(result->displays);
    for (size_t i = 0; i < CELL_ERROR_PART_COUNT; i++)
        capture_free(&result->error[i]);
}

static bool any_cut(const struct capture *captures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (captures[i].total > captures[i].limit)
            return true;
    return false;
}

bool cell_result_is_truncated(const struct cell_result *result)
{
    for (size_t i = 0; i < result->display_count; i++)
        for (size_t format = 0; format < CELL_FORMAT_COUNT; format++)
            if (result->displays[i].text_cut || result->displays[i].formats[format].state == CELL_OMITTED)
                return true;
    return result->omitted_displays > 0 || any_cut(result->command.output, COUNT(result->command.output))
           || any_cut(result->error, COUNT(result->error));
}

struct collector collector_new(const struct cell_options *options, const struct cell_listener *listener,
                               struct cell_result *result)
{
    result->command.output[0].limit = result->command.output[1].limit = options->max_output;
    result->error[CELL_ERROR_NAME].limit = MAX_ERROR_NAME;
    result->error[CELL_ERROR_VALUE].limit = result->error[CELL_ERROR_TRACEBACK].limit =
        MAX(options->max_output, COLLECTOR_LEAST_TEXT);
    return (struct collector){result, listener, options->max_output, options->max_results};
}

void collector_free(struct collector *collector)
{
    display_free(&collector->next);
    capture_free(&collector->next_text);
}

static bool take_output(struct collector *collector, uint8_t channel, struct bytes data, struct error *err)
{
    struct message_output output = {channel, collector->output_offset, data};
    collector->output_offset += data.length;
    capture_put(&collector->result->command.output[channel == OUTPUT_STDERR], data);
    if (collector->copies)
        capture_put(&collector->copies[channel == OUTPUT_STDERR], data);
    return !collector->listener || collector->listener->output(collector->listener->context, &output, err);
}

static size_t room(const struct collector *collector)
{
    size_t used = collector->kept + collector->next_text.head.length + collector->next_text.tail.length;
    return collector->max_results - MIN(used, collector->max_results);
}

static void add_to_format(struct collector *collector, enum cell_format format, struct bytes data)
{
    __auto_type slot = &collector->next.formats[format];
    if (format == CELL_TEXT) {
        if (slot->state == CELL_ABSENT)
            collector->next_text.limit =
                MAX(MIN(collector->max_output, room(collector)), COLLECTOR_LEAST_TEXT);
        slot->state = CELL_PRESENT;
        capture_put(&collector->next_text, data);
    } else if (slot->state != CELL_OMITTED && data.length <= room(collector)) {
        slot->state = CELL_PRESENT;
        buffer_put(&slot->content, data.data, data.length);
        collector->kept += data.length;
    } else {
        slot->state = CELL_OMITTED;
        collector->kept -= slot->content.length;
        buffer_free(&slot->content);
    }
}

static bool take_part(struct collector *collector, struct bytes payload, struct error *err)
{
    struct reader reader = {payload};
    uint8_t number = reader_u8(&reader);
    if (!reader.failed && number < CELL_FORMAT_COUNT)
        add_to_format(collector, number, reader.rest);
    else if (number >= HUB_FIRST_ERROR_PART && number < HUB_FIRST_ERROR_PART + CELL_ERROR_PART_COUNT)
        capture_put(&collector->result->error[number - HUB_FIRST_ERROR_PART], reader.rest);
    else
        return request_malformed(err);
    return true;
}

static bool take_result(struct collector *collector, struct bytes payload, struct error *err)
{
    struct cell_result *result = collector->result;
    struct cell_display display = collector->next;
    collector->next = (struct cell_display){0};
    collector->kept -= display_size(&display);
    display.main = reader_u8(&(struct reader){payload});
    display.text_cut = capture_render(&collector->next_text, &display.formats[CELL_TEXT].content) > 0;
    capture_free(&collector->next_text);
    collector->next_text = (struct capture){0};

    if (result->display_count >= (size_t)CELL_MAX_DISPLAYS + display.main) {
        result->omitted_displays++;
        display_free(&display);
        return true;
    }
    collector->kept += display_size(&display);
    result->displays = memory_resize(result->displays, result->display_count + 1, sizeof(display));
    result->displays[result->display_count++] = display;
    return !collector->listener || collector->listener->display(collector->listener->context, &display, err);
}

static bool take_end(struct collector *collector, struct bytes payload, struct error *err)
{
    struct reader reader = {payload};
    collector->endings = reader_u8(&reader);
    collector->exit_code = reader_u8(&reader);
    collector->result->execution_count = reader_u64(&reader);
    collector->ended = true;
    return !reader.failed || request_malformed(err);
}

bool collector_take(struct collector *collector, const struct hub_message *message, struct error *err)
{
    switch (message->type) {
    case HUB_STDOUT:
        return take_output(collector, OUTPUT_STDOUT, message->payload, err);
    case HUB_STDERR:
        return take_output(collector, OUTPUT_STDERR, message->payload, err);
    case HUB_PART:
        return take_part(collector, message->payload, err);
    case HUB_RESULT:
        return take_result(collector, message->payload, err);
    case HUB_END:
        return take_end(collector, message->payload, err);
    default:
        return request_malformed(err);
    }
}
