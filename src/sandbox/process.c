/* Commands in the background. The guest keeps their output; a thread here waits for each to record its end.
 */
#include "base/log.h"
#include "base/memory.h"
#include "sandbox/internal.h"
#include "sandbox/run.h"
#include "sandbox/trail.h"

/* How often a wait for a command looks whether its client is still there. */
#define AWAIT_SLICE_MS 250
#define FOLLOW_ATTEMPTS 3
#define LAST_WORDS_MS (5 * CLOCK_SECOND)

/* Moves the request's offset on as it reads. */
static bool read_output(struct sandbox *sandbox, struct process_request *request,
                        const struct command_listener *listener, bool *ended, const struct patience *patience,
                        struct error *err)
{
    AUTO(door_stream) stream = request_open_process(sandbox, REQUEST_OUTPUT, request, patience, err);
    struct frame message;
    while (stream && request_next(stream, &message, patience, err)) {
        *ended = message.type == MESSAGE_EXIT;
        if (*ended || message.type == MESSAGE_DONE)
            return true;
        struct message_output output;
        if (message.type != MESSAGE_OUTPUT || !message_get_output(message.payload, &output)
            || output.offset > INT64_MAX - FRAME_MAX_PAYLOAD)
            return request_malformed(err);
        if (clock_now() >= patience->deadline)
            return error_set(err, ERROR_TIMEOUT, "The sandbox's output did not end in time");
        if (!listener->output(listener->context, &output, err))
            return false;
        request->value = output.offset + output.data.length;
    }
    return false;
}

static bool note_output(void *run, const struct message_output *output, struct error *err)
{
    (void)err;
    run_note_output(run, output);
    return true;
}

static bool await_exit(struct run *run, struct error *err)
{
    const struct patience *forever = PATIENCE_IF_AWAKE(CLOCK_NEVER);
    AUTO(door_stream) stream = TAKE(run->stream)
                                   ?: request_open_process(run->sandbox, REQUEST_WAIT,
                                                           &(struct process_request){run->id}, forever, err);
    struct frame message;
    if (!stream || !request_next(stream, &message, forever, err))
        return false;
    return (message.type == MESSAGE_EXIT && message_get_exit(message.payload, &run->evidence.exit))
           || request_malformed(err);
}

static void follow(void *argument)
{
    AUTO(run) run = argument;
    struct error err;
    if (!run->stream && !sandbox_usage(run->sandbox, &run->evidence.before, &err))
        run->evidence.before = (struct launch_usage){0};
    for (int attempt = 1; !await_exit(run, &err); attempt++) {
        /* It will be followed again through the next door. */
        run->settled = err.code == ERROR_UNREACHABLE || err.code == ERROR_SANDBOX_PAUSED;
        if (err.code != ERROR_SANDBOX_FAULT || attempt == FOLLOW_ATTEMPTS)
            return;
    }
    bool ended;
    if (!read_output(run->sandbox, &(struct process_request){run->id},
                     &(struct command_listener){NULL, note_output, run}, &ended,
                     PATIENCE_IF_AWAKE(LAST_WORDS_MS), &err))
        evidence_free(&run->evidence);
    run_settle(run);
}

static bool start_following(struct run *run, struct error *err)
{
    if (thread_start(&run->sandbox->all->threads, follow, run, err))
        return true;
    run_free(run);
    return false;
}

bool process_spawn(struct sandbox *sandbox, const struct caller *caller,
                   const struct command_options *options, uint64_t *id, const struct patience *patience,
                   struct error *err)
{
    /* Once it is recorded, it must be followed, whether or not the client stays. */
    struct run *run =
        run_start(sandbox, caller, options, true, &(struct patience){patience->deadline, -1}, err);
    if (!run)
        return false;
    *id = run->id;
    return start_following(run, err);
}

static void collect_id(const struct command_record *record, void *ids)
{
    buffer_put_u64(ids, record->id);
}

bool process_resume_all(struct sandbox *sandbox, struct error *err)
{
    struct store *store = sandbox->all->store;
    AUTO_BUFFER ids = {0};
    struct page page = {.limit = UINT32_MAX};
    /* A full disk must not cost a new server its sandboxes. */
    if (!store_abandon_commands(store, sandbox->record.id, false, err))
        log_error(err);
    do {
        if (!store_list_commands(store, sandbox->record.id, true, &page,
                                 (struct command_visitor){collect_id, &ids}, err))
            return false;
    } while (page.cursor);

    for (struct reader reader = {buffer_bytes(&ids)}; reader.rest.length > 0;)
        if (!start_following(run_resume(sandbox, reader_u64(&reader)), err))
            return false;
    return true;
}

struct status {
    bool running;
    bool background;
    bool cell;
};

static void note_status(const struct command_record *record, void *status)
{
    *(struct status *)status = (struct status){record->running, record->background, *record->context != '\0'};
}

static bool find_status(struct sandbox *sandbox, uint64_t id, struct status *status, struct error *err)
{
    return store_find_command(sandbox->all->store, sandbox->record.id, id,
                              (struct command_visitor){note_status, status}, err);
}

bool process_await(struct sandbox *sandbox, uint64_t id, struct command_visitor visitor,
                   const struct patience *patience, struct error *err)
{
    struct status status;
    /* It could not end in a paused sandbox. */
    if (!find_status(sandbox, id, &status, err)
        || (status.running && !patience_is_over(patience) && !sandbox_wake(sandbox, NULL, err)
            && err->code != ERROR_SANDBOX_STOPPED))
        return false;
    LOCKED(&sandbox->lock);
    while (!patience_is_over(patience)) {
        if (!find_status(sandbox, id, &status, err))
            return false;
        if (!status.running || sandbox->record.state == SANDBOX_STOPPED)
            break;
        thread_wait(&sandbox->changed, &sandbox->lock, patience_within(patience, AWAIT_SLICE_MS).deadline);
    }
    return store_find_command(sandbox->all->store, sandbox->record.id, id, visitor, err);
}

bool process_read(struct sandbox *sandbox, uint64_t id, uint64_t offset, bool follow,
                  const struct command_listener *listener, bool *ended, const struct patience *patience,
                  struct error *err)
{
    struct status status;
    if (!find_status(sandbox, id, &status, err))
        return false;
    if (!status.background)
        return error_set(err, ERROR_CONFLICT, "The output of a foreground command goes only to its caller");

    struct patience limit = patience_within(patience, follow ? CLOCK_NEVER : REQUEST_SILENCE_MS);
    struct process_request request = {id, follow ? PROCESS_FOLLOW : 0, offset};
    for (;; sandbox_unpark(sandbox), limit.never_wake = true) {
        if (read_output(sandbox, &request, listener, ended, &limit, err))
            return true;
        if (!follow || err->code != ERROR_SANDBOX_PAUSED || !sandbox_park(sandbox, &limit, err))
            break;
    }
    if (err->code == ERROR_CONFLICT) {
        error_fill(err, ERROR_NOT_FOUND, "The sandbox no longer holds the output of %s",
                   id_text(ID_COMMAND, id).text);
        error_fill_hint(err, "It keeps that of the last 32 to end. Send output to a file to keep it longer.");
    }
    return false;
}

static struct door_stream *open_known(struct sandbox *sandbox, uint8_t type,
                                      const struct process_request *request, const struct patience *patience,
                                      struct error *err)
{
    struct status status;
    if (!find_status(sandbox, request->id, &status, err))
        return NULL;
    if (!status.cell)
        return request_open_process(sandbox, type, request, patience, err);
    error_fill(err, ERROR_CONFLICT, "%s is a cell, not a process", id_text(ID_COMMAND, request->id).text);
    error_fill_hint(err, "Interrupt or restart its context.");
    return NULL;
}

bool process_feed(struct sandbox *sandbox, uint64_t id, struct source input, bool close,
                  const struct patience *patience, struct error *err)
{
    struct process_request request = {id, close ? PROCESS_CLOSE_INPUT : 0};
    AUTO(door_stream) stream = open_known(sandbox, REQUEST_INPUT, &request, patience, err);
    if (!stream)
        return false;
    struct bytes piece;
    do {
        if (!input.read(input.context, &piece, err) || !request_send_data(stream, piece, patience, err))
            return false;
    } while (piece.length > 0);

    /* The command reads when it likes, so this silence has no limit of its own. */
    struct frame message;
    return request_send(stream, MESSAGE_END, piece, patience, err)
           && request_next(stream, &message, patience, err)
           && (message.type == MESSAGE_DONE || request_malformed(err));
}

struct recorded_input {
    struct sandbox *sandbox;
    uint64_t id;
    struct source source;
};

static bool read_and_record(void *context, struct bytes *piece, struct error *err)
{
    struct recorded_input *input = context;
    return input->source.read(input->source.context, piece, err)
           && trail_input(input->sandbox, input->id, *piece, err);
}

bool process_write(struct sandbox *sandbox, uint64_t id, struct source input, bool close,
                   const struct patience *patience, struct error *err)
{
    struct source recorded = {read_and_record, &(struct recorded_input){sandbox, id, input}};
    return process_feed(sandbox, id, recorded, close, patience, err);
}

bool process_signal(struct sandbox *sandbox, uint64_t id, int signal, const struct patience *patience,
                    struct error *err)
{
    struct process_request request = {id, .value = (uint64_t)signal};
    AUTO(door_stream) stream = open_known(sandbox, REQUEST_SIGNAL, &request, patience, err);
    return stream && (request_finish(stream, patience, err) || err->code == ERROR_CONFLICT);
}

bool process_resize(struct sandbox *sandbox, uint64_t id, uint16_t rows, uint16_t columns,
                    const struct patience *patience, struct error *err)
{
    struct process_request request = {id, .value = (uint64_t)rows << 16 | columns};
    AUTO(door_stream) stream = open_known(sandbox, REQUEST_RESIZE, &request, patience, err);
    return stream && request_finish(stream, patience, err);
}
