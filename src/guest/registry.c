#include "guest/registry.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/id.h"
#include "base/socket.h"
#include "guest/descendants.h"
#include "guest/supervisor.h"
#include "guest/worker.h"

struct entry {
    uint64_t id;
    int control;           /* to the supervisor; -1 once that takes no more requests */
    struct record *record; /* NULL for a foreground command */
    pid_t supervisor;
    int64_t started_at;
    uint64_t end_order; /* 0 while it runs */
};

static struct entry entries[REGISTRY_CAPACITY];
static size_t entry_count;
static uint64_t ends_seen;

static struct entry *find_entry(uint64_t id)
{
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].id == id)
            return &entries[i];
    return NULL;
}

static void remove_entry(struct entry *entry)
{
    fd_close(&entry->control);
    record_free(entry->record);
    *entry = entries[--entry_count];
}

static void forget_oldest(bool background)
{
    for (;;) {
        struct entry *oldest = NULL;
        size_t ended = 0;
        for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
            if (entry->end_order == 0 || (entry->record != NULL) != background)
                continue;
            ended++;
            if (!oldest || entry->end_order < oldest->end_order)
                oldest = entry;
        }
        if (ended <= REGISTRY_MAX_ENDED)
            return;
        remove_entry(oldest);
    }
}

static void note_end(struct entry *entry)
{
    if (entry->end_order == 0)
        entry->end_order = ++ends_seen;
}

static void lose_supervisor(struct entry *entry)
{
    fd_close(&entry->control);
    note_end(entry);
    struct record *record = entry->record;
    if (record && !record->ended) {
        record->ending =
            (struct message_exit){128 + SIGKILL, false, (uint64_t)(clock_now() - entry->started_at)};
        record->ended = true;
    }
}

static void tidy(void)
{
    for (size_t i = entry_count; i-- > 0;)
        if (entries[i].control < 0 && !(entries[i].record && entries[i].record->started))
            remove_entry(&entries[i]);
    forget_oldest(true);
    forget_oldest(false);
}

size_t registry_prepare_polls(struct pollfd *polls)
{
    for (size_t i = 0; i < entry_count; i++)
        polls[i] = (struct pollfd){entries[i].control, POLLIN};
    return entry_count;
}

void registry_take_events(const struct pollfd *polls)
{
    for (size_t i = 0; i < entry_count; i++) {
        uint8_t notice;
        if (polls[i].revents & ~POLLIN)
            lose_supervisor(&entries[i]);
        else if (polls[i].revents && recv(entries[i].control, &notice, sizeof(notice), MSG_DONTWAIT) > 0)
            note_end(&entries[i]);
    }
    tidy();
}

uint64_t registry_find_runaway(void)
{
    size_t all = 0;
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->end_order == 0 || entry->control < 0)
            continue;
        all = all ?: descendants_count_threads(getpid());
        if (descendants_count_threads(entry->supervisor) > all / 2)
            return entry->id;
    }
    return 0;
}

static size_t count_running(void)
{
    size_t count = 0;
    for (size_t i = 0; i < entry_count; i++)
        count += entries[i].end_order == 0;
    return count;
}

static bool start_supervisor(const struct process_request *request, struct channel *channel,
                             struct failure *failure)
{
    if (find_entry(request->id))
        return failure_set(failure, EEXIST, "%s", id_text(ID_COMMAND, request->id).text);
    if (count_running() == REGISTRY_MAX_RUNNING)
        return failure_set(failure, EMFILE, "%d commands are running already", REGISTRY_MAX_RUNNING);

    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return failure_errno(failure, "starting a command");
    AUTO_FD near = pair[0];
    AUTO_FD far = pair[1];
    struct record *record = NULL;
    if ((request->flags & PROCESS_BACKGROUND) && !(record = record_new()))
        return failure_errno(failure, "starting a command");

    pid_t pid = worker_fork(channel, far, failure);
    if (pid == 0)
        supervisor_run(channel, far, request, record);
    if (pid < 0) {
        record_free(record);
        return false;
    }
    if (record)
        record_share(record, false);
    entries[entry_count++] = (struct entry){request->id, TAKE_FD(near), record, pid, clock_now()};
    return true;
}

static bool replay_output(struct record *record, uint64_t offset, struct channel *channel,
                          struct failure *failure)
{
    record_share(record, true);
    pid_t pid = worker_fork(channel, -1, failure);
    if (pid != 0) {
        record_share(record, false);
        return pid > 0;
    }
    struct message_output output;
    while (record_read(record, offset, &output) && channel_flush(channel, CLOCK_NEVER)) {
        channel_put_output(channel, &output);
        offset = output.offset + output.data.length;
    }
    channel_put_exit(channel, &record->ending);
    worker_finish(channel, NULL);
}

static bool answer_for_ended(uint8_t type, const struct process_request *request, struct record *record,
                             struct channel *channel, struct failure *failure)
{
    if (type == REQUEST_OUTPUT)
        return replay_output(record, request->value, channel, failure);
    if (type == REQUEST_INPUT)
        return failure_set(failure, EPIPE, "standard input");
    if (type == REQUEST_WAIT)
        channel_put_exit(channel, &record->ending);
    channel_put_last(channel, NULL);
    return true;
}

bool registry_serves(uint8_t request_type)
{
    return request_type >= REQUEST_RUN && request_type <= REQUEST_RESIZE;
}

bool registry_dispatch(const struct frame *request, struct channel *channel, struct failure *failure)
{
    struct process_request fields;
    if (!message_get_process_request(request->payload, &fields))
        return failure_set(failure, EPROTO, "the request");
    if (request->type == REQUEST_RUN)
        return start_supervisor(&fields, channel, failure);

    struct entry *entry = find_entry(fields.id);
    if (entry && entry->control >= 0) {
        if (supervisor_pass(entry->control, request->type, &fields, channel))
            return true;
        if (errno != EPIPE && errno != ECONNRESET)
            return failure_set(failure, EBUSY, "the command's supervisor");
        lose_supervisor(entry);
        tidy();
        entry = find_entry(fields.id);
    }
    if (!entry)
        return failure_set(failure, ESRCH, "%s", id_text(ID_COMMAND, fields.id).text);
    return answer_for_ended(request->type, &fields, entry->record, channel, failure);
}
