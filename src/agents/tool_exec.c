/* sandbox_exec, in a sandbox apart from the agent's box. */
#include "agents/tool.h"
#include "http/field.h"
#include "sandbox/command.h"

#define MAX_SECONDS 3600
#define MAX_OUTPUT (16 * KIB) /* of stdout and of stderr */

static void put_output(struct buffer *out, const char *name, const struct capture *capture)
{
    if (capture->total == 0)
        return;
    buffer_put_format(out, "\n%s:\n", name);
    capture_render(capture, out);
}

static bool sandbox_exec(struct tool_use *use, struct error *err)
{
    struct turn *turn = use->turn;
    const char *command = "";
    /* The call's own record holds the command, sealed. */
    struct command_options options = {
        .timeout_ms = COMMAND_DEFAULT_TIMEOUT_MS, .max_output = MAX_OUTPUT, .unrecorded = true};
    if (!field_read_object(use->arguments,
                           FIELDS({"command", FIELD_TEXT, &command},
                                  {"timeout_seconds", FIELD_SECONDS, &options.timeout_ms, 1, MAX_SECONDS}),
                           err)
        || !seat_need_sandbox(turn, &turn->seat->code, NULL, err)
        || !seat_pass_mark(turn, turn->seat->code, err))
        return false;
    json_auto_t *source = options.source = json_string(command);
    AUTO_SANDBOX_RECORD record = sandbox_describe(turn->seat->code);
    json_object_set_new(use->detail, "sandbox", json_string(id_text(ID_SANDBOX, record.id).text));
    AUTO_COMMAND_RESULT result = {0};
    if (!command_exec(turn->seat->code, &turn->caller, &options, NULL, &result, &turn->patience, err))
        return false;
    json_object_update_new(use->detail, json_pack("{s:i, s:s}", "exit_code", result.ending.exit_code,
                                                  "command_outcome", result.ending.outcome));
    buffer_put_format(&use->result, "Exit code %d", result.ending.exit_code);
    put_output(&use->result, "stdout", &result.output[0]);
    put_output(&use->result, "stderr", &result.output[1]);
    const struct buffer *notes[] = {&result.limit_message, &result.blocked_message};
    for (size_t i = 0; i < COUNT(notes); i++)
        if (notes[i]->length > 0)
            buffer_put_format(&use->result, "\n%s", buffer_text(notes[i]));
    return true;
}

const struct agent_tool tool_sandbox_exec = {
    "sandbox_exec",
    "Run a shell command in a Linux sandbox. Its files are apart from your workspace, and last only until "
    "you have been idle for some minutes.",
    TOOL_SCHEMA(TOOL_FIELD("command", "string", "A script for bash.") ", " TOOL_FIELD(
                    "timeout_seconds", "integer", "300 unless given."),
                "\"command\""),
    TOOL_EXECUTES,
    sandbox_exec,
};
