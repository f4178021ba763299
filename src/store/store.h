/* The database. It may be used from any thread. */
#pragma once

#include <jansson.h>

#include "base/error.h"

struct store;

/* Opens or makes the database, and brings it to the newest format. One from a later release is refused. */
struct store *store_open(const char *path, struct error *err);
/* A connection of its own to the same database, for long reads that must hold nobody up. */
struct store *store_open_another(struct store *store, struct error *err);
void store_close(struct store *store);
DEFINE_AUTO(store, store_close)

/* Makes all that this thread does until store_end one transaction. Pairs may nest. */
MUST_USE bool store_begin(struct store *store, struct error *err);
/* Commits if `succeeded`, and otherwise rolls back. True if it committed. */
MUST_USE bool store_end(struct store *store, bool succeeded, struct error *err);
/* Every change survives a crash of the server. After this, those so far survive a loss of power too. */
MUST_USE bool store_flush(struct store *store, struct error *err);
/* The same, and what has been deleted leaves the database's files now, unless a long read still sees it. */
MUST_USE bool store_scrub(struct store *store, struct error *err);

/* Part of a list, newest first. */
struct page {
    uint64_t cursor; /* In: 0 for the start. Out: where the next page starts, or 0 after the last. */
    uint64_t limit;
};
