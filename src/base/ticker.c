#include "base/ticker.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

struct ticker {
    int64_t (*chore)(void *context);
    void *context;
    struct thread_group thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool ended;
};

/* False once it is time to end. */
static bool rest(struct ticker *ticker, int64_t milliseconds)
{
    LOCKED(&ticker->lock);
    int64_t deadline = clock_after(milliseconds);
    while (!ticker->ended && thread_wait(&ticker->changed, &ticker->lock, deadline)) {
    }
    return !ticker->ended;
}

static void tick(void *argument)
{
    struct ticker *ticker = argument;
    while (rest(ticker, ticker->chore(ticker->context))) {
    }
}

struct ticker *ticker_start(int64_t (*chore)(void *context), void *context, struct error *err)
{
    AUTO(ticker) ticker = NEW(struct ticker);
    *ticker = (struct ticker){chore, context, THREAD_GROUP_INIT, PTHREAD_MUTEX_INITIALIZER,
                              PTHREAD_COND_INITIALIZER};
    return thread_start(&ticker->thread, tick, ticker, err) ? TAKE(ticker) : NULL;
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker)
        return;
    pthread_mutex_lock(&ticker->lock);
    ticker->ended = true;
    pthread_cond_broadcast(&ticker->changed);
    pthread_mutex_unlock(&ticker->lock);
    thread_group_wait(&ticker->thread);
    free(ticker);
}
