/* The processes of sandpen-init. Each keeps every signal blocked, so only SIGKILL and SIGSTOP reach it. */
#pragma once

#include "guest/channel.h"

/* Who is killed first when memory runs out: commands, then workers, and PID 1 last. */
#define WORKER_OOM_SCORE "500"
#define COMMAND_OOM_SCORE "1000"

/* Like fork(2). The child holds only the channel and `other_fd`, which may be -1. */
pid_t worker_fork(const struct channel *channel, int other_fd, struct failure *failure);
/* Sends the last message, MESSAGE_DONE for NULL, and ends the worker. */
__attribute__((noreturn)) void worker_finish(struct channel *channel, const struct failure *failure);

/* Allocates nothing, so it can follow vfork. */
void worker_set_oom_score(const char *score);

/* A descriptor that is readable when a child has ended, until worker_clear_child_events. */
int worker_open_child_events(void);
void worker_clear_child_events(int fd);
