/* The tools that preview, pause, fork and stop a sandbox. */
#include "api/mcp/tool.h"
#include "base/memory.h"
#include "http/field.h"
#include "sandbox/pause.h"

static void put_id(struct buffer *out, const char *before, struct sandbox *sandbox)
{
    AUTO_SANDBOX_RECORD record = sandbox_describe(sandbox);
    buffer_put_format(out, "%s%s", before, id_text(ID_SANDBOX, record.id).text);
}

/* There is no sense in making one for these. */
static bool find_existing(struct mcp_use *use, struct error *err)
{
    bool named = use->wanted != NULL;
    use->wanted = use->wanted ?: use->scope->name;
    if (!*use->wanted)
        return error_set(err, ERROR_INVALID_REQUEST, "sandbox is missing. Give an id from an earlier result");
    if (mcp_use_find(use, err))
        return true;
    if (!named && err->code == ERROR_NOT_FOUND)
        error_fill(err, ERROR_NOT_FOUND, "You have no sandbox yet. Running a command makes one");
    return false;
}

static bool preview(struct mcp_use *use, struct error *err)
{
    struct call *call = use->call;
    struct preview_options options = {.life_ms = PREVIEW_DEFAULT_LIFE_MS};
    struct preview_grant grant;
    if (!field_read_object(use->arguments, FIELDS({"port", FIELD_NUMBER, &options.port, 1, UINT16_MAX}), err)
        || !mcp_use_wake(use, 0, err)
        || !preview_create(call->api->previews, &call->caller, use->sandbox, &options, &grant, err))
        return false;
    AUTO_FREE char *origin =
        site_origin(previews_site(call->api->previews), id_text(ID_PREVIEW, grant.record.id).text);
    buffer_put_format(&use->text, "%s/?" TOKEN_PARAMETER "=%s", origin, grant.token.text);
    return true;
}

static bool pause_sandbox(struct mcp_use *use, struct error *err)
{
    if (!field_read_object(use->arguments, (const struct field[]){{NULL}}, err) || !find_existing(use, err)
        || !sandbox_pause(use->sandbox, &PAUSE_DEFAULTS, err))
        return false;
    put_id(&use->text, "Paused ", use->sandbox);
    buffer_put_format(&use->text,
                      ". It is kept for %d days. Pass that id as `sandbox` to any tool to wake it.",
                      PAUSE_DEFAULT_RETENTION_DAYS);
    return true;
}

static bool fork_sandbox(struct mcp_use *use, struct error *err)
{
    struct fork_options options = {1, true, use->scope->options.lease_ms, use->scope->options.labels};
    struct sandbox *copies[FORK_MAX_COUNT];
    if (!field_read_object(use->arguments,
                           FIELDS({"count", FIELD_NUMBER, &options.count, 1, MCP_MAX_SANDBOXES - 1}), err)
        || !find_existing(use, err))
        return false;
    /* The claim comes first, so that a fork beside this one is either claimed or listed. */
    struct mcp_scope *scope = use->scope;
    size_t coming = *scope->name
                        ? mcp_flight_claim(use->call->api->mcp, &scope->flight, scope->name, options.count)
                        : options.count;
    AUTO_JSON ids = mcp_scope_list(scope, err);
    if (!ids)
        return false;
    if (json_array_size(ids) + coming > MCP_MAX_SANDBOXES) {
        error_fill(err, ERROR_TOO_MANY_REQUESTS,
                   "You have %zu sandboxes, have asked for %zu more, and can have %d", json_array_size(ids),
                   coming, MCP_MAX_SANDBOXES);
        return error_hint(err, "Stop some with sandbox_stop.");
    }
    if (!sandbox_fork(use->sandbox, &use->call->caller, &options, copies, err))
        return false;
    buffer_put_text(&use->text, "Pass a copy's id as `sandbox` to work in it:");
    for (size_t i = 0; i < options.count; i++) {
        put_id(&use->text, "\n", copies[i]);
        sandbox_release(copies[i]);
    }
    return true;
}

static bool stop(struct mcp_use *use, struct error *err)
{
    if (!field_read_object(use->arguments, (const struct field[]){{NULL}}, err) || !find_existing(use, err))
        return false;
    sandbox_stop(use->sandbox, STOP_REQUESTED);
    put_id(&use->text, "Stopped ", use->sandbox);
    return true;
}

const struct mcp_tool mcp_tool_preview = {
    "sandbox_preview",
    "Get a private HTTPS link to a web server in the sandbox, for the user to open in a browser. Start the "
    "server with sandbox_exec and `background`. The link works for an hour, while the sandbox lasts.",
    "{" MCP_FIELD("port", "integer", "The port that the server listens on.") "}",
    {"port"},
    .run = preview,
};

const struct mcp_tool mcp_tool_pause = {
    "sandbox_pause",
    "Save the sandbox, with its files and processes, to go on with it another time. A sandbox that is not "
    "paused is destroyed after this conversation.",
    "{}",
    .run = pause_sandbox,
};

const struct mcp_tool mcp_tool_fork = {
    "sandbox_fork",
    "Make running copies of the sandbox, with its files, processes and Python variables, to try things "
    "side by side. You get their ids.",
    "{" MCP_FIELD("count", "integer", "How many. 1 unless given, and 15 at most.") "}",
    .run = fork_sandbox,
};

const struct mcp_tool mcp_tool_stop = {
    "sandbox_stop",
    "Destroy a sandbox and its files for good: a copy that you have done with, or your own, to start afresh.",
    "{}",
    .run = stop,
};
