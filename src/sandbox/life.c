/* A sandbox's life. Each change of state is recorded before it is acted on, so the next server can finish
 * what this one began. A running sandbox has one thread, which serves its door and watches its lease. */
#include <string.h>

#include "base/io.h"
#include "base/log.h"
#include "base/memory.h"
#include "sandbox/image.h"
#include "sandbox/internal.h"
#include "store/command_record.h"

/* Leases follow the wall clock, which can jump, as when a laptop wakes. */
#define LEASE_CHECK_MS (30 * CLOCK_SECOND)
/* How long a sandbox whose door has closed gets to end by itself, which tells why it closed. */
#define DYING_MS (5 * CLOCK_SECOND)

static const bool transitions[SANDBOX_STATE_COUNT][SANDBOX_STATE_COUNT] = {
    [SANDBOX_STARTING] = {[SANDBOX_RUNNING] = true, [SANDBOX_STOPPING] = true},
    [SANDBOX_RUNNING] = {[SANDBOX_STOPPING] = true},
    [SANDBOX_STOPPING] = {[SANDBOX_STOPPED] = true},
};

static const struct {
    const char *cause;
    const char *hint;
} explanations[STOP_REASON_COUNT] = {
    [STOP_REQUESTED] = {"it was asked to", "Create a new one."},
    [STOP_LEASE_ENDED] = {"its lease ended",
                          "Create one with a longer timeout_seconds, or extend it in time."},
    [STOP_OUT_OF_MEMORY] = {"it ran out of memory", "Create one with a larger memory_mib."},
    [STOP_CRASHED] = {"its first process, or its virtual machine, ended", "Create a new one."},
    [STOP_KERNEL_STOPPED] = {"its kernel panicked or was shut down", "Create a new one."},
    [STOP_PROTOCOL_ERROR] = {"it broke the protocol of its door", "The server's log has the details."},
    [STOP_LOST] = {"the host or the launcher went down", "Create a new one."},
    [STOP_START_FAILED] = {"it could not start", "Run `sandpen doctor` on the server's machine."},
};

static const enum stop_reason reason_for_ending[ENDING_COUNT] = {
    [ENDING_LEASE] = STOP_LEASE_ENDED,
    [ENDING_OUT_OF_MEMORY] = STOP_OUT_OF_MEMORY,
    [ENDING_CRASHED] = STOP_CRASHED,
    [ENDING_LAUNCHER_STOPPED] = STOP_LOST,
    [ENDING_KERNEL_STOPPED] = STOP_KERNEL_STOPPED,
};

/* ---- With the sandbox's lock held */

/* The change holds even if it cannot be recorded: a full disk must not keep a sandbox from stopping. */
static bool move_to(struct sandbox *sandbox, enum sandbox_state state, struct error *err)
{
    if (!transitions[sandbox->record.state][state])
        abort();
    sandbox->record.state = state;
    pthread_cond_broadcast(&sandbox->changed);
    return metering_save_state(sandbox, err);
}

static bool explain_stop(const struct sandbox_record *record, struct error *err)
{
    error_fill(err, ERROR_SANDBOX_STOPPED, "Sandbox %s has stopped: %s", id_text(ID_SANDBOX, record->id).text,
               explanations[record->stop_reason].cause);
    return error_hint(err, "%s", explanations[record->stop_reason].hint);
}

/* Whoever began a passing state ends it, within the launcher's deadline. */
static void await_settled(struct sandbox *sandbox)
{
    while (sandbox->record.state == SANDBOX_STARTING || sandbox->record.state == SANDBOX_STOPPING)
        pthread_cond_wait(&sandbox->changed, &sandbox->lock);
}

static bool await_running(struct sandbox *sandbox, struct error *err)
{
    await_settled(sandbox);
    return sandbox->record.state == SANDBOX_RUNNING || explain_stop(&sandbox->record, err);
}

static void begin_stop(struct sandbox *sandbox, enum stop_reason reason)
{
    struct error err;
    sandbox->record.stop_reason = reason;
    if (!move_to(sandbox, SANDBOX_STOPPING, &err))
        log_error(&err);
}

static bool tell_lease(struct sandbox *sandbox, struct error *err)
{
    struct launch_request request = {KEEPER_LEASE, .expires_at = sandbox->record.expires_at};
    struct launch_reply reply;
    return keeper_ask(sandbox->keeper, &request, &reply, err);
}

/* ---- Stopping */

/* A sandbox that had already ended by itself knows better why. */
static enum stop_reason destroy_machine(struct sandbox *sandbox, enum stop_reason reason)
{
    struct error err;
    struct launch_reply reply;
    int64_t now = clock_wall();
    bool answered = keeper_ask(sandbox->keeper, &(struct launch_request){KEEPER_STOP}, &reply, &err);
    metering_note_end(sandbox, now, answered ? reply.usage.cpu_ms : 0);
    if (answered)
        return reason_for_ending[reply.ending] ?: reason;
    log_error(&err);
    return STOP_LOST;
}

static void record_stop(struct sandbox *sandbox, enum stop_reason reason)
{
    LOCKED(&sandbox->lock);
    struct error err;
    sandbox->record.stop_reason = reason;
    sandbox->record.stopped_at = clock_wall();
    if (!move_to(sandbox, SANDBOX_STOPPED, &err)
        || !store_abandon_commands(sandbox->all->store, sandbox->record.id, true, &err))
        log_error(&err);

    explain_stop(&sandbox->record, &err);
    if (reason != STOP_REQUESTED)
        log_error(&err);
    if (sandbox->door)
        door_shut(sandbox->door, &err);
    door_release(TAKE(sandbox->door));
    keeper_release(TAKE(sandbox->keeper));
}

/* Only the thread that called begin_stop may call this. */
static void finish_stop(struct sandbox *sandbox)
{
    enum stop_reason reason = sandbox->record.stop_reason;
    if (sandbox->keeper)
        reason = destroy_machine(sandbox, reason);
    else if (reason == STOP_LEASE_ENDED)
        metering_note_end(sandbox, clock_wall(), 0);
    record_stop(sandbox, reason);
    registry_remove(sandbox);
}

static bool claim_stop(struct sandbox *sandbox, enum stop_reason reason)
{
    LOCKED(&sandbox->lock);
    await_settled(sandbox);
    /* An extension may have come since the lease was last looked at. */
    if (sandbox->record.state == SANDBOX_STOPPED
        || (reason == STOP_LEASE_ENDED && sandbox->record.expires_at > clock_wall()))
        return false;
    begin_stop(sandbox, reason);
    return true;
}

void sandbox_stop(struct sandbox *sandbox, enum stop_reason reason)
{
    if (claim_stop(sandbox, reason))
        finish_stop(sandbox);
}

/* For a sandbox that has no thread: one that is starting or being adopted. */
static void abandon(struct sandbox *sandbox, enum stop_reason reason)
{
    pthread_mutex_lock(&sandbox->lock);
    if (sandbox->record.state != SANDBOX_STOPPING)
        begin_stop(sandbox, reason);
    pthread_mutex_unlock(&sandbox->lock);
    finish_stop(sandbox);
}

/* ---- Running */

struct watch {
    struct sandbox *sandbox;
    struct door *door;
    struct keeper *keeper;
};

static int64_t lease_left(struct sandbox *sandbox)
{
    LOCKED(&sandbox->lock);
    return sandbox->record.expires_at - clock_wall();
}

static bool watch_once(const struct watch *watch)
{
    struct sandbox *sandbox = watch->sandbox;
    int64_t left = lease_left(sandbox);
    if (left <= 0)
        sandbox_stop(sandbox, STOP_LEASE_ENDED);

    struct error err;
    int keeper = keeper_socket(watch->keeper);
    switch (door_serve(watch->door, keeper, clock_after(MIN(left, LEASE_CHECK_MS)), &err)) {
    case DOOR_NOTHING:
    case DOOR_GREETED:
        return true;
    case DOOR_CALLED:
        network_accept(sandbox->network, door_accept(watch->door));
        return true;
    case DOOR_HUNG_UP:
        io_wait(keeper, POLLRDHUP, clock_after(DYING_MS));
        break;
    case DOOR_BROKEN:
        log_info("%s broke the protocol: %s", id_text(ID_SANDBOX, sandbox->record.id).text, err.message);
        break;
    case DOOR_SHUT:
        return false;
    }
    sandbox_stop(sandbox, STOP_PROTOCOL_ERROR);
    return false;
}

static void watch_free(struct watch *watch)
{
    door_release(watch->door);
    keeper_release(watch->keeper);
    sandbox_release(watch->sandbox);
    free(watch);
}

static void watch_sandbox(void *watch)
{
    while (watch_once(watch)) {
    }
    network_cut_all(((struct watch *)watch)->sandbox->network);
    watch_free(watch);
}

static bool start_watching(struct sandbox *sandbox, struct error *err)
{
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){sandbox_hold(sandbox), door_hold(sandbox->door), keeper_hold(sandbox->keeper)};
    if (thread_start(&sandbox->all->threads, watch_sandbox, watch, err))
        return true;
    watch_free(watch);
    return false;
}

struct door *sandbox_door(struct sandbox *sandbox, struct error *err)
{
    LOCKED(&sandbox->lock);
    return await_running(sandbox, err) ? door_hold(sandbox->door) : NULL;
}

static struct keeper *hold_keeper(struct sandbox *sandbox, struct error *err)
{
    LOCKED(&sandbox->lock);
    return await_running(sandbox, err) ? keeper_hold(sandbox->keeper) : NULL;
}

bool sandbox_usage(struct sandbox *sandbox, struct launch_usage *usage, struct error *err)
{
    AUTO(keeper) keeper = hold_keeper(sandbox, err);
    struct launch_reply reply;
    if (!keeper || !keeper_ask(keeper, &(struct launch_request){KEEPER_USAGE}, &reply, err))
        return false;
    *usage = reply.usage;
    if (usage->ask_guest)
        machine_complete_usage(sandbox, usage);
    return true;
}

struct sandbox_record sandbox_describe(struct sandbox *sandbox)
{
    LOCKED(&sandbox->lock);
    return sandbox_record_copy(&sandbox->record);
}

bool sandbox_extend(struct sandbox *sandbox, const struct caller *caller, enum lease_change change,
                    int64_t milliseconds, struct error *err)
{
    metering_refresh(sandbox);
    LOCKED(&sandbox->lock);
    if (!await_running(sandbox, err))
        return false;
    int64_t now = clock_wall(), before = sandbox->record.expires_at;
    int64_t after = change == LEASE_ADD ? before + milliseconds : MAX(before, now + milliseconds);
    if (after - now > SANDBOX_MAX_LEASE_SECONDS * CLOCK_SECOND)
        return error_set(err, ERROR_INVALID_REQUEST, "A lease cannot end more than 30 days from now");

    sandbox->record.expires_at = after;
    if (metering_save_lease(sandbox, caller->key_id.text, err))
        return tell_lease(sandbox, err);
    sandbox->record.expires_at = before;
    return false;
}

/* ---- Starting */

static bool connect_keeper(struct sandbox *sandbox, const struct launch_request *request, struct error *err)
{
    struct door *door = NULL;
    struct keeper *keeper = keeper_connect(sandbox->all->launcher, request, &door, err);
    LOCKED(&sandbox->lock);
    sandbox->keeper = keeper;
    sandbox->door = door;
    return keeper != NULL;
}

static bool await_greeting(struct sandbox *sandbox, struct error *err)
{
    enum door_event event;
    do {
        error_fill(err, ERROR_SANDBOX_FAULT, "it ended before it answered");
        event = door_serve(sandbox->door, keeper_socket(sandbox->keeper), CLOCK_NEVER, err);
    } while (event == DOOR_NOTHING);
    if (event == DOOR_GREETED)
        return true;
    error_fill_hint(err, "%s", explanations[STOP_START_FAILED].hint);
    return error_wrap(err, "The sandbox did not start");
}

/* The lease counts from now, however long the start took. */
static bool mark_running(struct sandbox *sandbox, int64_t lease_ms, struct error *err)
{
    LOCKED(&sandbox->lock);
    int64_t told = sandbox->record.expires_at;
    sandbox->record.expires_at = clock_wall() + lease_ms;
    if (sandbox->record.expires_at - told > LAUNCH_LEASE_GRACE_MS / 2 && !tell_lease(sandbox, err))
        return false;
    if (move_to(sandbox, SANDBOX_RUNNING, err) && start_watching(sandbox, err))
        return true;
    begin_stop(sandbox, STOP_START_FAILED);
    return false;
}

static bool start(struct sandbox *sandbox, int64_t lease_ms, struct error *err)
{
    const struct sandbox_record *record = &sandbox->record;
    struct launch_request request = {
        .type = LAUNCH_START,
        .id = record->id,
        .image = record->image_id,
        .isolation = (uint8_t)record->isolation,
        .vcpu = record->vcpu,
        .memory_mib = record->memory_mib,
        .disk_mib = record->disk_mib,
        .max_processes = record->max_processes,
        .expires_at = record->expires_at,
        .may_emulate = sandbox->all->policy.may_emulate,
    };
    if (network_save(sandbox->network, err) && connect_keeper(sandbox, &request, err)
        && await_greeting(sandbox, err)
        && (!keeper_is_restored(sandbox->keeper) || machine_refresh(sandbox, err))
        && mark_running(sandbox, lease_ms, err))
        return true;
    abandon(sandbox, STOP_START_FAILED);
    return false;
}

struct sandbox *sandbox_create(struct sandboxes *all, const struct caller *caller,
                               const struct sandbox_options *options, const struct patience *patience,
                               struct error *err)
{
    struct sandbox_record record = {id_new(), caller->key_id, caller->project};
    AUTO(sandbox) sandbox = sandbox_new(all, record);
    if (!caller_may(caller, PERMISSION_USE, err) || !options_apply(options, &sandbox->record, err)
        || !sandbox_plan_network(sandbox, options, err)
        || !metering_check_cost(sandbox, options->lease_ms, options->max_cost_micros, err)
        || !kinds_choose(all, options->isolation, &sandbox->record.isolation, patience, err)
        || !image_resolve(all, options->image, options->build_image, &sandbox->record.image_id, patience,
                          err))
        return NULL;
    sandbox->record.created_at = clock_wall();
    sandbox->record.expires_at = sandbox->record.created_at + options->lease_ms;
    if (!registry_admit(sandbox, err) || !start(sandbox, options->lease_ms, err))
        return NULL;
    if (!sandbox_furnish_network(sandbox, patience, err)) {
        sandbox_stop(sandbox, STOP_START_FAILED);
        return NULL;
    }
    if (!options->isolation && options->notice)
        kinds_announce(all, sandbox->record.isolation, options->notice);
    return TAKE(sandbox);
}

void sandbox_adopt(struct sandbox *sandbox)
{
    struct error err;
    const struct sandbox_record *record = &sandbox->record;
    sandbox->network = network_load(sandbox->all->egress, record);
    bool connected = connect_keeper(sandbox, &(struct launch_request){LAUNCH_ADOPT, record->id}, &err);
    if (record->state != SANDBOX_RUNNING) {
        abandon(sandbox, STOP_START_FAILED);
    } else if (connected && tell_lease(sandbox, &err) && start_watching(sandbox, &err)) {
        process_resume_all(sandbox);
    } else {
        if (err.code != ERROR_NOT_FOUND)
            log_error(&err);
        abandon(sandbox, record->expires_at <= clock_wall() ? STOP_LEASE_ENDED : STOP_LOST);
    }
}
