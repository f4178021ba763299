#include "cells/hub.h"

#include "base/memory.h"
#include "base/text.h"
#include "cells/program.h"
#include "sandbox/command.h"

#define START_MS (60 * CLOCK_SECOND)
/* Another request's hub may have its address and not be listening yet. */
#define CONNECT_ATTEMPTS 3
#define MAX_DETAIL ((size_t)400)
#define EXIT_NOT_FOUND 127
#define NEEDS_HINT "Use the default image, or install Python 3.9 or later and IPython in the sandbox."

struct hub {
    struct door_stream *stream;
    struct buffer received;
    size_t last_size;
};

static const struct {
    const char *variable;
    const char *source;
} program[] = {CELLS_PROGRAM};

/* By the reason's number. */
static const struct {
    enum error_code code;
    const char *cause;
    const char *hint;
} refusals[] = {
    {ERROR_NOT_FOUND, "The sandbox has no such context", "Create it first, or leave context out."},
    {ERROR_ALREADY_EXISTS, "The sandbox already has this context", "Use it, or choose another name."},
    {ERROR_TOO_MANY_REQUESTS, "The sandbox is at its limit", "Remove some, or wait for them to end."},
    {ERROR_CONFLICT, "The cell was not run, because its context was busy for all of timeout_seconds",
     "Interrupt the cell that is running, or use another context."},
    {ERROR_NOT_FOUND, "The context's folder cannot be entered", "Relative paths are under /workspace."},
    {ERROR_CONFLICT, "Cells need IPython", NEEDS_HINT},
    {ERROR_SANDBOX_FAULT, "The interpreter could not start",
     "Check that `python3 -c 'import IPython'` works there, within memory_mib and max_processes."},
};

enum {
    REFUSAL_NO_START = COUNT(refusals) - 1
};

static bool refuse(size_t reason, struct bytes detail, struct error *err)
{
    if (reason >= COUNT(refusals))
        return request_malformed(err);
    AUTO_BUFFER shown = {0};
    text_put_printable(&shown, (struct bytes){detail.data, MIN(detail.length, MAX_DETAIL)});
    error_fill(err, refusals[reason].code, "%s: %s", refusals[reason].cause, buffer_text(&shown));
    return error_hint(err, "%s", refusals[reason].hint);
}

static struct bytes last_line(struct bytes text)
{
    while (text.length > 0 && text.data[text.length - 1] == '\n')
        text.length--;
    size_t start = text.length;
    while (start > 0 && text.data[start - 1] != '\n')
        start--;
    return start > 0 ? (struct bytes){text.data + start, text.length - start} : text;
}

/* The command ends once the hub, its child, is listening. Cancelling it would kill a hub that other requests
 * may already be using, so it does not watch the client. */
static bool start(struct sandbox *sandbox, const struct caller *caller, struct error *err)
{
    json_auto_t *source = json_pack("[s, s, s, s, s, s]", "python3", "-I", "-S", "-c",
                                    "import os; exec(os.environ['SANDPEN_CELLS_boot'])", "hub");
    json_auto_t *env = json_object();
    for (size_t i = 0; i < COUNT(program); i++)
        json_object_set_new(env, program[i].variable, json_string(program[i].source));

    struct command_options options = {
        source, "/", .env = env, .timeout_ms = START_MS, .max_output = 4 * KIB, .unrecorded = true};
    AUTO_COMMAND_RESULT result = {0};
    if (!command_exec(sandbox, caller, &options, NULL, &result, PATIENCE_FOR(CLOCK_NEVER), err))
        return false;
    if (result.ending.exit_code == 0)
        return true;
    if (result.ending.exit_code == EXIT_NOT_FOUND) {
        error_fill(err, ERROR_CONFLICT, "Cells need Python, and the sandbox has no python3 on its PATH");
        return error_hint(err, NEEDS_HINT);
    }
    if (result.limit_message.length == 0)
        capture_render(&result.output[1], &result.limit_message);
    return refuse(REFUSAL_NO_START, last_line(buffer_bytes(&result.limit_message)), err);
}

/* Gives a message of type 0 if no hub is there. */
static bool attach(struct hub *hub, struct sandbox *sandbox, struct hub_message *greeting,
                   const struct patience *patience, struct error *err)
{
    AUTO_BUFFER address = {0};
    buffer_put_string(&address, HUB_ADDRESS);
    buffer_clear(&hub->received);
    door_stream_close(hub->stream);
    hub->stream = request_open(sandbox, REQUEST_ATTACH, buffer_bytes(&address), patience, err);
    return hub->stream && hub_next(hub, greeting, patience, err);
}

static bool check_greeting(const struct hub_message *greeting, struct error *err)
{
    struct reader reader = {greeting->payload};
    uint32_t version = reader_u32(&reader);
    if (greeting->type != HUB_HELLO || reader.failed)
        return request_malformed(err);
    if (version >= HUB_VERSION_OLDEST && version <= HUB_VERSION_NEWEST)
        return true;
    error_fill(err, ERROR_CONFLICT, "The sandbox's contexts speak version %u, and this server %d to %d",
               version, HUB_VERSION_OLDEST, HUB_VERSION_NEWEST);
    return error_hint(err, "Use the release of Sandpen that started them, or a later one.");
}

struct hub *hub_ask(struct sandbox *sandbox, const struct caller *caller, json_t *request,
                    const struct patience *patience, struct error *err)
{
    AUTO_FREE char *line = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    if (!line)
        abort();

    AUTO(hub) hub = NEW(struct hub);
    struct patience silence = patience_within(patience, REQUEST_SILENCE_MS);
    struct hub_message greeting = {0};
    for (int attempt = 0; attempt < CONNECT_ATTEMPTS && greeting.type == 0; attempt++)
        if ((attempt > 0 && !start(sandbox, caller, err)) || !attach(hub, sandbox, &greeting, &silence, err))
            return NULL;
    bool sent = (greeting.type != 0 || refuse(REFUSAL_NO_START, bytes_of_text("it ended at once"), err))
                && check_greeting(&greeting, err)
                && request_send_data(hub->stream, bytes_of_text(line), &silence, err)
                && request_send_data(hub->stream, bytes_of_text("\n"), &silence, err);
    return sent ? TAKE(hub) : NULL;
}

void hub_close(struct hub *hub)
{
    if (!hub)
        return;
    door_stream_close(hub->stream);
    buffer_free(&hub->received);
    free(hub);
}

static bool tells_of_no_hub(const struct frame *frame)
{
    struct message_error error;
    return frame->type == MESSAGE_END
           || (frame->type == MESSAGE_ERROR && message_get_error(frame->payload, &error)
               && (error.number == ECONNREFUSED || error.number == ECONNRESET));
}

bool hub_next(struct hub *hub, struct hub_message *message, const struct patience *patience,
              struct error *err)
{
    buffer_drop(&hub->received, hub->last_size);
    hub->last_size = 0;
    enum frame_status status;
    while ((status = hub_message_parse(buffer_bytes(&hub->received), message, &hub->last_size))
           == FRAME_PARTIAL) {
        /* A wait would notice the deadline, but a sandbox that never stops talking causes none. */
        if (clock_now() >= patience->deadline)
            return error_set(err, ERROR_TIMEOUT, "The sandbox's answer did not end in time");
        struct frame frame = {0};
        bool received = request_next(hub->stream, &frame, patience, err);
        if (tells_of_no_hub(&frame)) {
            *message = (struct hub_message){0};
            return true;
        }
        if (!received)
            return false;
        if (frame.type != MESSAGE_DATA)
            return request_malformed(err);
        buffer_put(&hub->received, frame.payload.data, frame.payload.length);
    }
    if (status == FRAME_INVALID || message->type == 0)
        return request_malformed(err);
    if (message->type != HUB_REFUSED)
        return true;
    struct reader reader = {message->payload};
    uint8_t reason = reader_u8(&reader);
    return reader.failed ? request_malformed(err) : refuse(reason, reader.rest, err);
}
