#include "guest/supervisor.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/socket.h"
#include "guest/job.h"
#include "guest/worker.h"

#define MAX_CONTROL_PACKET 64
#define FIRST_FOLLOWER_MS (30 * CLOCK_SECOND)
#define MAX_LEAD (RECORD_SIZE / 2)

enum {
    POLL_CONTROL,
    POLL_CHILDREN,
    POLL_INPUT,
    POLL_STDOUT,
    POLL_STDERR,
    POLL_FIRST_CLIENT
};

/* One stream. */
struct client {
    struct channel channel;
    uint8_t type;
    struct process_request request;
    bool answered;       /* Its last message is queued. */
    uint64_t output_end; /* REQUEST_OUTPUT: where it stops */
    struct buffer input; /* REQUEST_INPUT: not yet written */
    bool input_ended;
};

struct supervisor {
    struct job job;
    struct record *record;
    int control;
    bool end_announced;
    bool paced;
    int64_t follower_due_at; /* CLOCK_NEVER once none is awaited */
    uint64_t output_offset;
    struct buffer scratch;
    struct client *clients;
    size_t count;
    struct pollfd *polls;
};

static void answer(struct client *client, const struct failure *failure)
{
    channel_put_last(&client->channel, failure);
    client->answered = true;
}

static void answer_with_exit(const struct supervisor *supervisor, struct client *client)
{
    channel_put_exit(&client->channel, &supervisor->job.ending);
    answer(client, NULL);
}

/* Each step is called whenever its client has nothing queued, until it has answered. */

static void step_wait(struct supervisor *supervisor, struct client *client)
{
    if (supervisor->job.ended)
        answer_with_exit(supervisor, client);
}

static void step_output(struct supervisor *supervisor, struct client *client)
{
    const struct record *record = supervisor->record;
    uint64_t *offset = &client->request.value;
    struct message_output output;
    if (!record) {
        answer(client, &(struct failure){EINVAL, "only a background command's output is kept"});
    } else if (*offset < client->output_end && record_read(record, *offset, &output)) {
        channel_put_output(&client->channel, &output);
        *offset = output.offset + output.data.length;
    } else if (supervisor->job.ended && *offset >= record->total) {
        answer_with_exit(supervisor, client);
    } else if (!(client->request.flags & PROCESS_FOLLOW)) {
        answer(client, NULL);
    }
}

static void step_input(struct supervisor *supervisor, struct client *client)
{
    struct job *job = &supervisor->job;
    bool closes = client->request.flags & PROCESS_CLOSE_INPUT;
    if (client->input.length > 0 && !job_write_input(job, &client->input)) {
        answer(client, &(struct failure){EPIPE, "standard input"});
    } else if (client->input.length == 0 && client->input_ended) {
        if (closes)
            job_close_input(job);
        answer(client, NULL);
    }
}

static void step_signal(struct supervisor *supervisor, struct client *client)
{
    if (client->request.value >= NSIG)
        answer(client, &(struct failure){EINVAL, "the signal's number"});
    else if (client->request.value != SIGKILL || !supervisor->job.killing)
        answer(client, NULL);
}

static void step_resize(struct supervisor *supervisor, struct client *client)
{
    uint64_t size = client->request.value;
    bool resized = job_resize(&supervisor->job, (uint16_t)(size >> 16), (uint16_t)size);
    answer(client, resized ? NULL : &(struct failure){ENOTTY, "the command has no terminal"});
}

static void (*const steps[])(struct supervisor *, struct client *) = {
    [REQUEST_RUN] = step_wait,    [REQUEST_WAIT] = step_wait,     [REQUEST_OUTPUT] = step_output,
    [REQUEST_INPUT] = step_input, [REQUEST_SIGNAL] = step_signal, [REQUEST_RESIZE] = step_resize,
};

static void add_client(struct supervisor *supervisor, struct client client)
{
    size_t count = ++supervisor->count;
    supervisor->clients = memory_resize(supervisor->clients, count, sizeof(client));
    supervisor->polls = memory_resize(supervisor->polls, POLL_FIRST_CLIENT + count, sizeof(struct pollfd));
    supervisor->clients[count - 1] = client;
    supervisor->polls[POLL_FIRST_CLIENT + count - 1] = (struct pollfd){0};
}

bool supervisor_pass(int control, uint8_t type, const struct process_request *request,
                     const struct channel *channel)
{
    AUTO_BUFFER packet = {0};
    buffer_put_u8(&packet, type);
    message_put_process_request(&packet, request);
    return socket_send(control, buffer_bytes(&packet), &channel->fd, 1, CHANNEL_NO_WAIT);
}

static void accept_clients(struct supervisor *supervisor)
{
    int fds[SOCKET_MAX_FDS];
    while (
        socket_receive(supervisor->control, &supervisor->scratch, MAX_CONTROL_PACKET, fds, CHANNEL_NO_WAIT)) {
        struct reader reader = {.rest = buffer_bytes(&supervisor->scratch)};
        struct client client = {
            .channel = {.fd = fds[0]}, .type = reader_u8(&reader), .output_end = UINT64_MAX};
        if (!message_get_process_request(reader.rest, &client.request))
            abort();
        if (supervisor->record && !(client.request.flags & PROCESS_FOLLOW))
            client.output_end = supervisor->record->total;
        if (client.type == REQUEST_SIGNAL && client.request.value < NSIG)
            job_signal(&supervisor->job, (int)client.request.value);
        if (client.type == REQUEST_OUTPUT && (client.request.flags & PROCESS_FOLLOW))
            supervisor->follower_due_at = CLOCK_NEVER;
        add_client(supervisor, client);
    }
    if (errno == ECONNRESET)
        fd_close(&supervisor->control);
}

/* The stream that takes a foreground command's output, if it is still there. */
static struct client *find_runner(const struct supervisor *supervisor)
{
    bool found = !supervisor->record && supervisor->count > 0 && supervisor->clients[0].type == REQUEST_RUN;
    return found && !supervisor->job.ended ? &supervisor->clients[0] : NULL;
}

/* Whether more output could soon overwrite what a follower has yet to read. */
static bool is_far_ahead(const struct supervisor *supervisor)
{
    uint64_t slowest = supervisor->follower_due_at == CLOCK_NEVER ? supervisor->record->total : 0;
    for (size_t i = 0; i < supervisor->count; i++) {
        const struct client *client = &supervisor->clients[i];
        if (client->type == REQUEST_OUTPUT && (client->request.flags & PROCESS_FOLLOW))
            slowest = MIN(slowest, client->request.value);
    }
    return supervisor->record->total - slowest > MAX_LEAD;
}

static bool has_room_for_output(const struct supervisor *supervisor)
{
    if (supervisor->paced)
        return supervisor->job.ended || !is_far_ahead(supervisor);
    const struct client *runner = find_runner(supervisor);
    return !runner || runner->channel.queue.length == 0;
}

static void move_output(struct supervisor *supervisor, uint8_t channel, bool readable)
{
    struct buffer *data = &supervisor->scratch;
    if (!job_read_output(&supervisor->job, channel, readable, data) || supervisor->job.ended)
        return;
    struct client *runner = find_runner(supervisor);
    if (runner)
        channel_put_output(&runner->channel,
                           &(struct message_output){channel, supervisor->output_offset, buffer_bytes(data)});
    if (supervisor->record)
        record_append(supervisor->record, channel, buffer_bytes(data));
    supervisor->output_offset += data->length;
}

static void announce_end(struct supervisor *supervisor)
{
    if (supervisor->record && !supervisor->end_announced) {
        supervisor->record->ending = supervisor->job.ending;
        supervisor->record->ended = true;
    }
    if (supervisor->control >= 0 && supervisor->job.childless) {
        /* From here PID 1 cannot pass a request, and answers it itself. Those under way are served here. */
        shutdown(supervisor->control, SHUT_RD);
        accept_clients(supervisor);
        fd_close(&supervisor->control);
    } else if (!supervisor->end_announced) {
        (void)!socket_send(supervisor->control, bytes_of_text("ended"), NULL, 0, CHANNEL_NO_WAIT);
    }
    supervisor->end_announced = true;
}

static bool wants_input(const struct client *client)
{
    return client->type == REQUEST_INPUT && !client->answered && !client->input_ended
           && client->input.length == 0;
}

/* False when the stream is over. */
static bool serve_client(struct supervisor *supervisor, struct client *client, short events)
{
    if (events & (POLLHUP | POLLERR))
        return false;
    struct frame message;
    if ((events & POLLIN)
        && channel_receive(&client->channel, &supervisor->scratch, &message, CHANNEL_NO_WAIT)) {
        if (message.type == MESSAGE_DATA)
            buffer_put(&client->input, message.payload.data, message.payload.length);
        else
            client->input_ended = true;
    }
    for (;;) {
        if (!channel_flush(&client->channel, CHANNEL_NO_WAIT))
            return false;
        if (client->channel.queue.length > 0)
            return true;
        if (client->answered)
            return false;
        steps[client->type](supervisor, client);
        if (client->channel.queue.length == 0)
            return true;
    }
}

static void serve_clients(struct supervisor *supervisor)
{
    size_t kept = 0;
    for (size_t i = 0; i < supervisor->count; i++) {
        struct client *client = &supervisor->clients[i];
        if (serve_client(supervisor, client, supervisor->polls[POLL_FIRST_CLIENT + i].revents)) {
            supervisor->clients[kept++] = *client;
            continue;
        }
        if (client->type == REQUEST_RUN && !supervisor->record && !client->answered)
            job_signal(&supervisor->job, SIGKILL);
        channel_close(&client->channel);
        buffer_free(&client->input);
    }
    supervisor->count = kept;
}

static void await_events(struct supervisor *supervisor)
{
    const struct job *job = &supervisor->job;
    struct pollfd *polls = supervisor->polls;
    bool room = has_room_for_output(supervisor);
    polls[POLL_CONTROL] = (struct pollfd){supervisor->control, POLLIN};
    polls[POLL_CHILDREN] = (struct pollfd){job->child_events, POLLIN};
    polls[POLL_INPUT] = (struct pollfd){-1, POLLOUT};
    polls[POLL_STDOUT] = (struct pollfd){room ? job_output_fd(job, OUTPUT_STDOUT) : -1, POLLIN};
    polls[POLL_STDERR] = (struct pollfd){room ? job_output_fd(job, OUTPUT_STDERR) : -1, POLLIN};
    int64_t deadline = MIN(job_deadline(job, room), supervisor->follower_due_at);
    for (size_t i = 0; i < supervisor->count; i++) {
        const struct client *client = &supervisor->clients[i];
        int events = (wants_input(client) ? POLLIN : 0) | (client->channel.queue.length > 0 ? POLLOUT : 0);
        polls[POLL_FIRST_CLIENT + i] = (struct pollfd){client->channel.fd, (short)events};
        if (client->input.length == 0 || client->answered)
            continue;
        polls[POLL_INPUT].fd = job->child.input;
        /* Another stream has closed it, and this one has yet to be told. */
        if (job->child.input < 0)
            deadline = 0;
    }
    io_poll(polls, POLL_FIRST_CLIENT + supervisor->count, deadline);
}

static void supervise(struct supervisor *supervisor)
{
    struct job *job = &supervisor->job;
    while (supervisor->count > 0 || supervisor->control >= 0 || !job_is_over(job)) {
        await_events(supervisor);
        if (clock_now() >= supervisor->follower_due_at)
            supervisor->follower_due_at = CLOCK_NEVER;
        if (has_room_for_output(supervisor)) {
            move_output(supervisor, OUTPUT_STDOUT, supervisor->polls[POLL_STDOUT].revents);
            move_output(supervisor, OUTPUT_STDERR, supervisor->polls[POLL_STDERR].revents);
        }
        if (supervisor->polls[POLL_CONTROL].revents)
            accept_clients(supervisor);
        job_advance(job, supervisor->polls[POLL_CHILDREN].revents);
        if (job->ended)
            announce_end(supervisor);
        serve_clients(supervisor);
    }
}

static bool start_command(struct channel *channel, uint32_t flags, struct job *job, struct failure *failure)
{
    AUTO_BUFFER storage = {0};
    AUTO_BUFFER encoded = {0};
    struct frame message;
    do {
        if (!channel_await(channel, &storage, &message, failure))
            return false;
        if (message.payload.length > MESSAGE_MAX_COMMAND - encoded.length)
            return failure_set(failure, E2BIG, "the command");
        buffer_put(&encoded, message.payload.data, message.payload.length);
    } while (message.type == MESSAGE_DATA);

    struct command command;
    if (message.type != MESSAGE_END || !message_get_command(buffer_bytes(&encoded), &command))
        return failure_set(failure, EPROTO, "the command");
    bool started = job_start(job, &command, !(flags & PROCESS_CLOSE_INPUT), failure);
    command_free_lists(&command);
    return started;
}

void supervisor_run(struct channel *channel, int control, const struct process_request *request,
                    struct record *record)
{
    bool paced = record && (request->flags & PROCESS_PACED);
    struct supervisor supervisor = {.record = record,
                                    .control = control,
                                    .paced = paced,
                                    .follower_due_at = paced ? clock_after(FIRST_FOLLOWER_MS) : CLOCK_NEVER};
    struct failure failure;
    if (!start_command(channel, request->flags, &supervisor.job, &failure)) {
        close(control);
        worker_finish(channel, &failure);
    }
    if (record)
        record->started = true;
    channel_put_started(channel, supervisor.job.child.pid);
    add_client(&supervisor, (struct client){.channel = *channel, .type = REQUEST_RUN, .request = *request});
    supervise(&supervisor);
    _exit(0);
}
