#include "guest/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/io.h"
#include "guest/account.h"

pid_t worker_fork(const struct channel *channel, int other_fd, struct failure *failure)
{
    pid_t pid = fork();
    if (pid < 0)
        failure_errno(failure, "starting a process");
    if (pid == 0) {
        io_close_others((int[]){channel->fd, other_fd}, 2);
        worker_set_oom_score(WORKER_OOM_SCORE);
    }
    return pid;
}

void worker_finish(struct channel *channel, const struct failure *failure)
{
    channel_put_last(channel, failure);
    channel_flush(channel, CLOCK_NEVER);
    _exit(0);
}

/* Fails only for a score below the least that the host allows, which then applies. */
void worker_set_oom_score(const char *score)
{
    const char *path = "/proc/self/oom_score_adj";
    AUTO_FD fd = open(path, O_WRONLY | O_CLOEXEC);
    /* In a container that was restored, the files of a hidden process belong to the host's root. */
    if (fd < 0 && errno == EACCES && prctl(PR_SET_DUMPABLE, 1) == 0) {
        fd = open(path, O_WRONLY | O_CLOEXEC);
        account_hide_process();
    }
    (void)!write(fd, score, strlen(score));
}

int worker_open_child_events(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

void worker_clear_child_events(int fd)
{
    struct signalfd_siginfo event;
    (void)!read(fd, &event, sizeof(event));
}
