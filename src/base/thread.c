#include "base/thread.h"

#include "base/clock.h"
#include "base/memory.h"

#define STACK_SIZE (512 * KIB)

struct job {
    struct thread_group *group;
    void (*run)(void *argument);
    void *argument;
};

static void *run_job(void *argument)
{
    struct job job = *(struct job *)argument;
    free(argument);
    job.run(job.argument);

    LOCKED(&job.group->lock);
    if (--job.group->count == 0)
        pthread_cond_broadcast(&job.group->emptied);
    return NULL;
}

bool thread_start(struct thread_group *group, void (*run)(void *argument), void *argument, struct error *err)
{
    struct job *job = NEW(struct job);
    *job = (struct job){group, run, argument};

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    LOCKED(&group->lock);
    pthread_t thread;
    errno = pthread_create(&thread, &attributes, run_job, job);
    pthread_attr_destroy(&attributes);
    if (errno != 0) {
        free(job);
        return error_set(err, ERROR_NO_CAPACITY, "The host cannot start another thread: %m");
    }
    group->count++;
    return true;
}

void thread_group_wait(struct thread_group *group)
{
    LOCKED(&group->lock);
    while (group->count > 0)
        pthread_cond_wait(&group->emptied, &group->lock);
}

bool thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline)
{
    struct timespec until = {deadline / CLOCK_SECOND, deadline % CLOCK_SECOND * 1000000};
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until) != ETIMEDOUT;
}
