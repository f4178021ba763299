#include "guest/job.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io.h"
#include "guest/descendants.h"
#include "guest/worker.h"

/* Long enough for the `tee` of `exec > >(tee log)` to pass on the last lines. */
#define COLLECT_MS 100
#define SWEEP_EVERY_MS 20
/* A killed process that is stuck in the kernel does not hold the answer up for longer than this. */
#define GIVE_UP_MS (5 * CLOCK_SECOND)
/* A message for every line would slow a chatty program down. After this many small reads within a batch's
 * time, the rest is left to gather. */
#define BATCH_MS 4
#define BATCH_READS 16
#define SMALL_READ KIB
/* More than a terminal can hold. */
#define TERMINAL_CAPACITY (128 * KIB)

bool job_start(struct job *job, const struct command *command, bool with_input, struct failure *failure)
{
    *job = (struct job){
        .child_events = worker_open_child_events(), .typist = typist_idle(), .started_at = clock_now()};
    if (job->child_events < 0)
        return failure_errno(failure, "starting a command");
    if (!descendants_adopt(failure) || !spawn_child(command, with_input, &job->child, failure))
        return false;
    job->timeout_at = command->timeout_ms > 0 ? clock_after((int64_t)command->timeout_ms) : CLOCK_NEVER;
    if (!with_input)
        job_close_input(job);
    return true;
}

static void note_exit(struct job *job, int code)
{
    job->exited = true;
    job->ending.code = (uint8_t)code;
    job->ending.duration_ms = (uint64_t)(clock_now() - job->started_at);
    job->timeout_at = CLOCK_NEVER;
    job->collect_at = clock_after(COLLECT_MS);
    fd_close(&job->child.input);
    fd_close(&job->child.terminal);
    typist_stop(&job->typist);
    for (size_t i = 0; i < COUNT(job->unread); i++) {
        int capacity = fcntl(job->child.outputs[i], F_GETPIPE_SZ);
        job->unread[i] = capacity > 0 ? (size_t)capacity : TERMINAL_CAPACITY;
    }
}

static void reap(struct job *job)
{
    int status;
    pid_t pid;
    worker_clear_child_events(job->child_events);
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == job->child.pid && !job->exited)
            note_exit(job, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    job->childless = pid < 0;
}

static void sweep(struct job *job)
{
    descendants_kill();
    job->sweep_at = clock_after(SWEEP_EVERY_MS);
}

static bool is_collected(const struct job *job, size_t index)
{
    return job->child.outputs[index] < 0 || (job->exited && job->unread[index] == 0);
}

static bool is_resting(const struct job *job)
{
    return job->small_reads >= BATCH_READS && !job->exited;
}

void job_advance(struct job *job, bool child_event)
{
    if (child_event)
        reap(job);
    typist_advance(&job->typist);
    if (clock_now() >= job->batch_ends_at) {
        job->batch_ends_at = clock_after(BATCH_MS);
        job->small_reads = 0;
    }
    if (clock_now() >= job->timeout_at) {
        job->ending.timed_out = true;
        job_signal(job, SIGKILL);
    }
    if (job->killing && (job->childless || clock_now() >= job->give_up_at)) {
        job->killing = false;
        if (!job->exited)
            note_exit(job, 128 + SIGKILL);
    }
    if (job->killing && clock_now() >= job->sweep_at)
        sweep(job);
    if (job->exited && !job->killing && is_collected(job, 0) && is_collected(job, 1))
        job->ended = true;
}

int64_t job_deadline(const struct job *job, bool has_room)
{
    if (job->killing)
        return job->sweep_at;
    if (is_resting(job))
        return job->batch_ends_at;
    return job->exited && !job->ended && has_room ? job->collect_at
                                                  : MIN(job->timeout_at, job->typist.due_at);
}

bool job_is_over(const struct job *job)
{
    return job->ended && !job->killing && job->child.outputs[0] < 0 && job->child.outputs[1] < 0;
}

int job_output_fd(const struct job *job, uint8_t channel)
{
    size_t index = channel - OUTPUT_STDOUT;
    return job->ended || !(is_collected(job, index) || is_resting(job)) ? job->child.outputs[index] : -1;
}

bool job_read_output(struct job *job, uint8_t channel, bool readable, struct buffer *data)
{
    size_t index = channel - OUTPUT_STDOUT;
    int fd = job_output_fd(job, channel);
    /* All that the first process wrote was in the pipe when it exited, so one pipeful covers it. */
    bool last_reads = job->exited && !job->ended && clock_now() >= job->collect_at;
    if (fd < 0 || !(readable || last_reads))
        return false;
    buffer_clear(data);
    ssize_t count = io_read_into(fd, data, MESSAGE_MAX_DATA);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        fd_close(&job->child.outputs[index]);
    job->small_reads += count < (ssize_t)SMALL_READ;
    if (last_reads)
        job->unread[index] -= count > 0 ? MIN((size_t)count, job->unread[index]) : job->unread[index];
    return count > 0;
}

bool job_write_input(struct job *job, struct buffer *data)
{
    ssize_t written = write(job->child.input, data->data, data->length);
    if (written <= 0)
        return errno == EAGAIN;
    buffer_drop(data, (size_t)written);
    return true;
}

void job_close_input(struct job *job)
{
    if (job->child.terminal >= 0 && job->child.input >= 0)
        typist_start(&job->typist, TAKE_FD(job->child.input));
    fd_close(&job->child.input);
}

void job_signal(struct job *job, int number)
{
    if (job->childless)
        return;
    /* Once the group is empty, its number can go to a stranger. */
    if (!job->exited || descendants_include_group(job->child.pid))
        kill(-job->child.pid, number);
    if (number == SIGKILL && !job->killing) {
        job->killing = true;
        job->timeout_at = CLOCK_NEVER;
        sweep(job);
        job->give_up_at = clock_after(GIVE_UP_MS);
    }
}

bool job_resize(const struct job *job, uint16_t rows, uint16_t columns)
{
    return job->exited || ioctl(job->child.terminal, TIOCSWINSZ, &(struct winsize){rows, columns}) == 0;
}
