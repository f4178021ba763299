#include "audit/retention.h"

#include "audit/chain.h"
#include "audit/stats.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"

#define DEFAULT_DAYS 90
#define MAX_DAYS 36500
/* Between two batches, so that commands get their turn at the database. */
#define PAUSE_MS 20

struct retention {
    struct store *store;
    int64_t keep_ms;
    struct thread_group thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool ended;
};

bool retention_load(struct config *config, uint64_t *days, struct error *err)
{
    *days = DEFAULT_DAYS;
    return config_number(config, "audit.retention_days", 0, MAX_DAYS, days, err);
}

/* False once it is time to end. */
static bool rest(struct retention *retention, int64_t milliseconds)
{
    LOCKED(&retention->lock);
    int64_t deadline = clock_after(milliseconds);
    while (!retention->ended && thread_wait(&retention->changed, &retention->lock, deadline)) {
    }
    return !retention->ended;
}

static void prune(void *argument)
{
    struct retention *retention = argument;
    bool records, history;
    do {
        struct error err;
        int64_t time = clock_wall() - retention->keep_ms;
        if (!chain_prune(retention->store, time, &records, &err)
            || !store_prune_history(retention->store, time, &history, &err)) {
            error_fill_context(&err, "Pruning old records");
            log_error(&err);
            records = history = false;
        }
    } while (rest(retention, records || history ? PAUSE_MS : STATS_HOUR_MS));
}

struct retention *retention_start(struct store *store, uint64_t days, struct error *err)
{
    AUTO(retention) retention = NEW(struct retention);
    *retention = (struct retention){store, (int64_t)days * 24 * STATS_HOUR_MS, THREAD_GROUP_INIT,
                                    PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return days == 0 || thread_start(&retention->thread, prune, retention, err) ? TAKE(retention) : NULL;
}

void retention_stop(struct retention *retention)
{
    if (!retention)
        return;
    pthread_mutex_lock(&retention->lock);
    retention->ended = true;
    pthread_cond_broadcast(&retention->changed);
    pthread_mutex_unlock(&retention->lock);
    thread_group_wait(&retention->thread);
    free(retention);
}
