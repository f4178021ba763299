/* What the server asks of a guest's machine, when the launcher says that it cannot do so from outside. */
#include "wire/machine.h"

#include "sandbox/internal.h"
#include "sandbox/request.h"

/* A guest that is slower than this is described by its last answer. */
#define GAUGES_MS (3 * CLOCK_SECOND)

/* No thread serves the door yet, so this one does, in between looking for the answer. */
#define SERVE_SLICE_MS 1

bool machine_refresh(struct sandbox *sandbox, struct error *err)
{
    struct id_text name = id_text(ID_SANDBOX, sandbox->record.id);
    struct machine_refresh refresh = {name.text, clock_wall(), sandbox->record.max_processes};
    id_random_bytes(refresh.entropy, sizeof(refresh.entropy));
    AUTO_BUFFER payload = {0};
    machine_put_refresh(&payload, &refresh);

    const struct patience *patience = PATIENCE_FOR(REQUEST_SILENCE_MS);
    AUTO(door_stream) stream =
        door_open(sandbox->door, REQUEST_REFRESH, buffer_bytes(&payload), patience, err);
    while (stream) {
        error_fill(err, ERROR_SANDBOX_FAULT, "it ended before it answered");
        if (door_serve(sandbox->door, keeper_socket(sandbox->keeper), clock_after(SERVE_SLICE_MS), err)
            != DOOR_NOTHING)
            break;
        if (request_finish(stream, PATIENCE_FOR(0), err))
            return true;
        if (err->code != ERROR_TIMEOUT || patience_is_over(patience))
            break;
    }
    return error_wrap(err, "Giving the sandbox its clock, entropy and name");
}

bool machine_ask_gauges(struct sandbox *sandbox, struct machine_gauges *gauges)
{
    struct error err;
    struct frame message;
    const struct patience *patience = PATIENCE_FOR(GAUGES_MS);
    AUTO(door_stream) stream = request_open(sandbox, REQUEST_GAUGES, (struct bytes){0}, patience, &err);
    return stream && request_expect(stream, MESSAGE_DATA, &message, patience, &err)
           && machine_get_gauges(message.payload, gauges);
}

void machine_complete_usage(struct sandbox *sandbox, struct launch_usage *usage)
{
    struct machine_gauges gauges;
    bool answered = machine_ask_gauges(sandbox, &gauges);
    LOCKED(&sandbox->lock);
    if (answered)
        sandbox->gauges = gauges;
    usage->processes = sandbox->gauges.processes;
    usage->memory_kills = sandbox->gauges.memory_kills;
    usage->refused_forks = sandbox->gauges.refused_forks;
    if (answered)
        usage->disk_free_bytes = gauges.disk_free_bytes;
}
