/* The code interpreter: cells and their contexts. */
#include <string.h>

#include "api/e2b/internal.h"
#include "cells/cell.h"

/* Where cells run that name no context. It starts in the home, where this dialect's relative paths are. */
#define OWN_CONTEXT "e2b"
#define HOME "~"
#define NANOSECONDS_PER_MS 1000000
#define MAX_CHARACTER 4

struct execution {
    struct call *call;
    struct buffer unfinished[2]; /* the start of a character, for stdout and stderr */
};

/* In ASCII, as the JavaScript SDK decodes each piece that it reads by itself. */
static bool send_event(struct call *call, json_t *event, struct error *err)
{
    AUTO_FREE char *text = json_dumps(event, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(event);
    if (!text)
        abort();
    AUTO_FREE char *line = memory_format("%s\n", text);
    return call_write(call, "application/x-ndjson", bytes_of_text(line), err);
}

static bool send_text(struct call *call, bool is_error, struct bytes text, struct error *err)
{
    return text.length == 0
           || send_event(call,
                         json_pack("{s:s, s:o, s:I}", "type", is_error ? "stderr" : "stdout", "text",
                                   value_bytes(text), "timestamp",
                                   (json_int_t)clock_wall() * NANOSECONDS_PER_MS),
                         err);
}

static bool send_error(struct call *call, struct bytes name, struct bytes value, struct bytes traceback,
                       struct error *err)
{
    return send_event(call,
                      json_pack("{s:s, s:o, s:o, s:o}", "type", "error", "name", value_bytes(name), "value",
                                value_bytes(value), "traceback", value_bytes(traceback)),
                      err);
}

/* A client that has left is noticed by the wait that this was called from. */
static void keep_alive(void *call)
{
    struct error ignored;
    (void)!send_event(call, json_pack("{s:s}", "type", "keepalive"), &ignored);
}

static bool send_started(void *context, uint64_t id, struct error *err)
{
    return send_event(((struct execution *)context)->call,
                      json_pack("{s:s, s:o}", "type", "started", "id", value_id(ID_COMMAND, id)), err);
}

/* All but a last character that may not be whole yet. */
static size_t settled_length(struct bytes text)
{
    for (size_t back = 1; back < MAX_CHARACTER && back <= text.length; back++) {
        struct bytes tail = {text.data + text.length - back, back};
        if (tail.data[0] >= 0xc0)
            return text_character_length(tail) ? text.length : text.length - back;
    }
    return text.length;
}

static bool send_output(void *context, const struct message_output *output, struct error *err)
{
    struct execution *execution = context;
    bool is_error = output->channel == OUTPUT_STDERR;
    struct buffer *text = &execution->unfinished[is_error];
    buffer_put(text, output->data.data, output->data.length);
    size_t length = settled_length(buffer_bytes(text));
    bool sent = send_text(execution->call, is_error, (struct bytes){text->data, length}, err);
    buffer_drop(text, length);
    return sent;
}

static json_t *describe_format(enum cell_format format, struct bytes content)
{
    if (format == CELL_JSON || format == CELL_CHART || format == CELL_TABLE) {
        struct error not_an_object;
        return field_parse_body(content, &not_an_object)
                   ?: format == CELL_JSON ? value_bytes(content)
                                          : json_null();
    }
    /* E2B gives a string without its quotes. */
    if (format == CELL_TEXT && content.length >= 2 && (content.data[0] == '\'' || content.data[0] == '"')
        && content.data[content.length - 1] == content.data[0])
        content = (struct bytes){content.data + 1, content.length - 2};
    return cell_formats[format].binary ? value_base64(content) : value_bytes(content);
}

static bool send_display(void *context, const struct cell_display *display, struct error *err)
{
    json_t *event = json_pack("{s:s, s:b}", "type", "result", "is_main_result", display->main);
    for (enum cell_format format = 0; format < CELL_FORMAT_COUNT; format++)
        if (display->formats[format].state == CELL_PRESENT)
            json_object_set_new(event, cell_formats[format].name,
                                describe_format(format, buffer_bytes(&display->formats[format].content)));
    return send_event(((struct execution *)context)->call, event, err);
}

static bool lacks_results(const struct cell_result *result)
{
    for (size_t i = 0; i < result->display_count; i++)
        for (enum cell_format format = 0; format < CELL_FORMAT_COUNT; format++)
            if (result->displays[i].formats[format].state == CELL_OMITTED)
                return true;
    return result->omitted_displays > 0;
}

/* What E2B has no field for is said on stderr. */
static bool send_ending(struct execution *execution, const struct cell_result *result, struct error *err)
{
    const char *notices[] = {
        buffer_text(&result->command.limit_message),
        buffer_text(&result->command.blocked_message),
        result->state_lost ? "The interpreter was started again, so earlier cells' variables are gone." : "",
        lacks_results(result) ? "Sandpen left out some results: there were too many, or they were too large."
                              : "",
    };
    for (size_t i = 0; i < COUNT(notices); i++)
        if (*notices[i])
            buffer_put_format(&execution->unfinished[true], "%s\n", notices[i]);
    struct buffer parts[CELL_ERROR_PART_COUNT] = {0};
    for (size_t i = 0; i < CELL_ERROR_PART_COUNT; i++)
        capture_render(&result->error[i], &parts[i]);
    struct call *call = execution->call;
    bool sent =
        send_text(call, false, buffer_bytes(&execution->unfinished[false]), err)
        && send_text(call, true, buffer_bytes(&execution->unfinished[true]), err)
        && (parts[CELL_ERROR_NAME].length == 0
            || send_error(call, buffer_bytes(&parts[CELL_ERROR_NAME]), buffer_bytes(&parts[CELL_ERROR_VALUE]),
                          buffer_bytes(&parts[CELL_ERROR_TRACEBACK]), err))
        && send_event(call,
                      json_pack("{s:s, s:o}", "type", "number_of_executions", "execution_count",
                                value_count(result->execution_count)),
                      err);
    for (size_t i = 0; i < CELL_ERROR_PART_COUNT; i++)
        buffer_free(&parts[i]);
    return sent;
}

static void add_context(const struct context *context, void *items)
{
    json_array_append_new(items, json_pack("{s:s, s:s, s:o}", "id", context->id, "language", CONTEXT_LANGUAGE,
                                           "cwd", value_text(context->cwd)));
}

static void note_own(const struct context *context, void *found)
{
    if (text_equal(context->id, OWN_CONTEXT))
        *(bool *)found = true;
}

static bool prepare_own_context(struct call *call, struct error *err)
{
    bool found = false;
    struct context_visitor visitor = {note_own, &found};
    AUTO_JSON env = json_pack("{s:s}", CELL_DATA_VARIABLE, "1");
    return context_list(call->sandbox, &call->caller, visitor, &call->patience, err)
           && (found
               || context_create(call->sandbox, &call->caller,
                                 &(struct context_options){OWN_CONTEXT, .cwd = HOME, .env = env}, visitor,
                                 &call->patience, err)
               || err->code == ERROR_ALREADY_EXISTS);
}

static bool run_cell(struct execution *execution, struct error *err)
{
    struct call *call = execution->call;
    struct cell_options options = CELL_DEFAULTS;
    options.timeout_ms = 0; /* The client hangs up at its own, which interrupts the cell. */
    if (!field_read_object(
            call->body,
            FIELDS({"code", FIELD_TEXT, &options.code}, {"context_id", FIELD_TEXT, &options.context},
                   {"language", FIELD_TEXT, &options.language}, {"env_vars", FIELD_OBJECT, &options.env}),
            err))
        return false;
    bool bash = options.code && text_equal(options.language ?: "", "bash");
    AUTO_FREE char *script = bash ? memory_format("%%%%bash\n%s", options.code) : NULL;
    options.code = script ?: options.code;
    options.language = bash ? NULL : options.language;
    if (!context_check(&(struct context_options){options.context, options.language, .env = options.env}, err)
        || (!options.context && !prepare_own_context(call, err)))
        return false;
    options.context = options.context ?: OWN_CONTEXT;
    call->patience.keep_alive = keep_alive;
    call->patience.context = call;
    AUTO_CELL_RESULT result = {0};
    return cell_run(call->sandbox, &call->caller, &options,
                    &(struct cell_listener){send_started, send_output, send_display, execution}, &result,
                    &call->patience, err)
           && send_ending(execution, &result, err);
}

static bool execute(struct call *call, struct error *err)
{
    struct execution execution = {call};
    bool ran = run_cell(&execution, err);
    buffer_free(&execution.unfinished[0]);
    buffer_free(&execution.unfinished[1]);
    /* After a cut, the SDKs find out by themselves that the sandbox has gone. */
    if (ran || err->code == ERROR_SANDBOX_STOPPED || err->code == ERROR_DISCONNECTED
        || (call->answer == ANSWER_NONE && err->code != ERROR_INVALID_REQUEST))
        return ran;
    /* The JavaScript SDK would show only the status. */
    AUTO_JSON why = e2b_describe_error(err);
    return send_error(call, bytes_of_text("SandpenError"), bytes_of_text(json_string_value(why)),
                      bytes_of_text(""), err);
}

static bool create(struct call *call, struct error *err)
{
    AUTO_JSON env = json_pack("{s:s}", CELL_DATA_VARIABLE, "1");
    struct context_options options = {.env = env};
    const char *cwd = "";
    AUTO_JSON items = json_array();
    AUTO_BUFFER folder = {0};
    if (!field_read_object(
            call->body, FIELDS({"language", FIELD_TEXT, &options.language}, {"cwd", FIELD_TEXT, &cwd}), err))
        return false;
    e2b_put_path(&folder, cwd);
    options.cwd = buffer_text(&folder);
    return context_create(call->sandbox, &call->caller, &options,
                          (struct context_visitor){add_context, items}, &call->patience, err)
           && call_reply(call, 200, json_incref(json_array_get(items, 0)));
}

static bool list(struct call *call, struct error *err)
{
    AUTO_JSON items = json_array();
    return context_list(call->sandbox, &call->caller, (struct context_visitor){add_context, items},
                        &call->patience, err)
           && call_reply(call, 200, TAKE(items));
}

static bool restart(struct call *call, struct error *err)
{
    AUTO_JSON items = json_array();
    return context_restart(call->sandbox, &call->caller, call->captures[0],
                           (struct context_visitor){add_context, items}, &call->patience, err)
           && call_reply(call, 204, NULL);
}

static bool remove_context(struct call *call, struct error *err)
{
    return context_remove(call->sandbox, &call->caller, call->captures[0], &call->patience, err)
           && call_reply(call, 204, NULL);
}

const struct route e2b_cell_routes[] = {
    {"POST", "/execute", execute, "source", .needs = PERMISSION_USE},
    {"GET", "/contexts", list, "source", .needs = PERMISSION_USE},
    {"POST", "/contexts", create, "source", .needs = PERMISSION_USE},
    {"DELETE", "/contexts/{context}", remove_context, "source", .needs = PERMISSION_USE},
    {"POST", "/contexts/{context}/restart", restart, "source", .needs = PERMISSION_USE},
    {NULL},
};
