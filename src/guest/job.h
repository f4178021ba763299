/* A command's life, seen from its supervisor: its timeout, its kill, and when its output is complete.
 *
 * A command has ended once its first process has, and its output is collected. Processes that it left behind
 * may hold its pipes open for good, so the end of file is awaited for a moment only. What they write later
 * is still read, so that they neither block nor get SIGPIPE. Nothing here waits. */
#pragma once

#include "guest/spawn.h"
#include "guest/typist.h"

struct job {
    struct child child;
    int child_events; /* for poll */
    bool killing;     /* A kill is under way. */
    bool childless;   /* No process that the command started is left. */
    bool ended;
    struct message_exit ending; /* once ended */

    /* Private. */
    bool exited;
    struct typist typist;
    size_t unread[2]; /* once exited: the most that each output may still give */
    int64_t started_at;
    int64_t timeout_at;
    int64_t sweep_at;
    int64_t give_up_at;
    int64_t collect_at;
    int64_t batch_ends_at;
    unsigned small_reads; /* in this batch */
};

/* Makes the caller the parent of every orphan of the command. */
MUST_USE bool job_start(struct job *job, const struct command *command, bool with_input,
                        struct failure *failure);
/* Reaps, and does what is due. */
void job_advance(struct job *job, bool child_event);
/* When job_advance, or job_read_output if the caller has room for it, is next due. */
int64_t job_deadline(const struct job *job, bool has_room);
/* Whether the job has ended and no longer needs its supervisor. */
bool job_is_over(const struct job *job);

/* What to poll for this channel, or -1. */
int job_output_fd(const struct job *job, uint8_t channel);
/* Replaces the content of `data`. Call it after every poll, readable or not. False if there was nothing. */
MUST_USE bool job_read_output(struct job *job, uint8_t channel, bool readable, struct buffer *data);
/* Takes what it can from the front of `data`. False if nobody will read it. */
MUST_USE bool job_write_input(struct job *job, struct buffer *data);
void job_close_input(struct job *job);
/* SIGKILL goes to every process that the command started, and others to its process group. */
void job_signal(struct job *job, int number);
/* False if a running command has no terminal. */
MUST_USE bool job_resize(const struct job *job, uint16_t rows, uint16_t columns);
