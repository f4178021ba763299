/* Forgetting what is old: audit records, commands and stopped sandboxes. */
#pragma once

#include "base/config.h"
#include "store/store.h"

struct retention;

/* Reads audit.retention_days, where 0 means for ever. */
MUST_USE bool retention_load(struct config *config, uint64_t *days, struct error *err);
/* Prunes now and every hour, in a thread of its own. The store must outlive the result. */
struct retention *retention_start(struct store *store, uint64_t days, struct error *err);
void retention_stop(struct retention *retention);
DEFINE_AUTO(retention, retention_stop)
