#include "audit/retention.h"

#include "audit/chain.h"
#include "audit/stats.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/ticker.h"
#include "store/approval_record.h"

#define DEFAULT_DAYS 90
#define MAX_DAYS 36500
/* Between two batches, so that commands get their turn at the database. */
#define PAUSE_MS 20

struct retention {
    struct store *store;
    int64_t keep_ms;
    struct ticker *ticker;
};

bool retention_load(struct config *config, uint64_t *days, struct error *err)
{
    *days = DEFAULT_DAYS;
    return config_number(config, "audit.retention_days", 0, MAX_DAYS, days, err);
}

static int64_t prune(void *context)
{
    struct retention *retention = context;
    struct error err;
    bool records, history;
    int64_t time = clock_wall() - retention->keep_ms;
    if (chain_prune(retention->store, time, &records, &err)
        && store_prune_approvals(retention->store, time, &err)
        && store_prune_history(retention->store, time, &history, &err))
        return records || history ? PAUSE_MS : STATS_HOUR_MS;
    error_fill_context(&err, "Pruning old records");
    log_error(&err);
    return STATS_HOUR_MS;
}

struct retention *retention_start(struct store *store, uint64_t days, struct error *err)
{
    AUTO(retention) retention = NEW(struct retention);
    *retention = (struct retention){store, (int64_t)days * 24 * STATS_HOUR_MS};
    return days == 0 || (retention->ticker = ticker_start(prune, retention, err)) ? TAKE(retention) : NULL;
}

void retention_stop(struct retention *retention)
{
    if (retention)
        ticker_stop(retention->ticker);
    free(retention);
}
