#include "agent/line.h"

#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "wire/handshake.h"
#include "wire/message.h"
#include "wire/turn.h"

static void write_out(struct line *line, const struct buffer *frames)
{
    line->closed |= !io_write_all(DOOR_GUEST_OUTPUT_FD, frames->data, frames->length, CLOCK_NEVER);
}

static void send_frame(struct line *line, uint32_t stream, uint8_t type, struct bytes payload)
{
    AUTO_BUFFER frame = {0};
    frame_put(&frame, stream, type, payload);
    write_out(line, &frame);
}

static void refuse(struct line *line, uint32_t stream)
{
    AUTO_BUFFER payload = {0};
    message_put_error(&payload, &(struct message_error){EPERM, "this is a sealed agent's box"});
    send_frame(line, stream, MESSAGE_ERROR, buffer_bytes(&payload));
    send_frame(line, stream, FRAME_CLOSE, (struct bytes){0});
}

static void consume(struct line *line, const struct frame *frame)
{
    line->consumed += frame_cost(frame->payload.length);
    if (line->consumed < DOOR_CREDIT_BATCH)
        return;
    AUTO_BUFFER credit = {0};
    frame_put_credit(&credit, line->stream, line->consumed);
    write_out(line, &credit);
    line->consumed = 0;
}

/* False if the host has broken the protocol. */
static bool take_frame(struct line *line, const struct frame *frame)
{
    if (frame->stream == 0)
        return false;
    if (frame->type == REQUEST_TURN && line->stream == 0) {
        *line = (struct line){true, .stream = frame->stream, DOOR_WINDOW, .document = line->document,
                              .input = line->input};
        buffer_clear(&line->document);
    }
    if (frame->stream != line->stream) {
        if (frame->type >= REQUEST_RUN)
            refuse(line, frame->stream);
        return true;
    }
    if (frame->type == FRAME_CREDIT)
        return frame_apply_credit(frame, &line->credit);
    if (frame->type == FRAME_CLOSE) {
        line->stream = 0;
        return true;
    }
    if (frame->type == MESSAGE_DATA)
        buffer_put(&line->document, frame->payload.data, frame->payload.length);
    line->whole = frame->type == MESSAGE_END;
    consume(line, frame);
    return line->document.length <= TURN_MAX_DOCUMENT;
}

/* Acts on one greeting or frame, or else waits for more input. */
static void step(struct line *line)
{
    struct frame frame;
    AUTO_BUFFER welcome = {0};
    enum frame_status status =
        line->greeted ? frame_parse(buffer_bytes(&line->input), &frame) : FRAME_PARTIAL;
    if (!line->greeted && handshake_answer_hello(&line->input, &welcome)) {
        line->greeted = true;
        write_out(line, &welcome);
    } else if (status == FRAME_PARTIAL) {
        io_wait(DOOR_GUEST_INPUT_FD, POLLIN, CLOCK_NEVER);
        ssize_t length = io_read_into(DOOR_GUEST_INPUT_FD, &line->input, FRAME_MAX_SIZE);
        line->closed |= length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR);
    } else if (status == FRAME_WHOLE && take_frame(line, &frame)) {
        buffer_drop(&line->input, frame_size(&frame));
    } else {
        line->greeted = false;
        line->stream = 0;
        send_frame(line, 0, FRAME_RESYNC, (struct bytes){0});
    }
}

static bool is_open(const struct line *line)
{
    return !line->closed && line->stream != 0;
}

static json_t *receive(struct line *line)
{
    while (is_open(line) && !line->whole)
        step(line);
    json_t *document =
        is_open(line) ? json_loadb(buffer_text(&line->document), line->document.length, JSON_ALLOW_NUL, NULL)
                      : NULL;
    line->whole = false;
    buffer_free(&line->document);
    return document;
}

static void send_message(struct line *line, uint8_t type, struct bytes payload)
{
    while (is_open(line) && line->credit < frame_cost(payload.length))
        step(line);
    if (!is_open(line))
        return;
    line->credit -= frame_cost(payload.length);
    send_frame(line, line->stream, type, payload);
}

json_t *line_await_turn(struct line *line)
{
    json_t *task = NULL;
    while (!task && !line->closed) {
        if (line->stream != 0)
            send_frame(line, line->stream, FRAME_CLOSE, (struct bytes){0});
        for (line->stream = 0; !line->closed && line->stream == 0;)
            step(line);
        task = receive(line);
    }
    return task;
}

json_t *line_call(struct line *line, json_t *call)
{
    AUTO_FREE char *text = json_dumps(call, JSON_COMPACT);
    json_decref(call);
    for (struct reader reader = {bytes_of_text(text ?: "")}; reader.rest.length > 0;)
        send_message(line, MESSAGE_DATA, reader_bytes(&reader, MIN(reader.rest.length, MESSAGE_MAX_DATA)));
    send_message(line, MESSAGE_END, (struct bytes){0});
    return receive(line);
}
