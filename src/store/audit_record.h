/* The audit trail, and the counts of commands' outcomes. */
#pragma once

#include "store/store.h"

/* Strings are borrowed, and are "" when absent. */
struct audit_row {
    uint64_t sequence;
    int64_t at;
    const char *type;
    const char *project;
    const char *key_id;
    const char *sandbox;
    const char *subject;
    const char *agent;
    const char *task;
    const char *outcome;
    const char *previous;
    const char *hash;
    const char *detail; /* a JSON object */
};

/* A place in the chain. */
struct audit_link {
    uint64_t sequence;
    char hash[65];
};

/* NULL and 0 match everything. */
struct audit_filter {
    const char *project;
    const char *sandbox;
    const char *type; /* whole, or up to its dot */
    const char *subject;
    const char *key_id;
    const char *agent;
    const char *task;
    const char *outcome;
    int64_t since;
    int64_t until;   /* This time is left out, */
    uint64_t after;  /* and so are this record */
    uint64_t before; /* and this. */
    bool oldest_first;
};

MUST_USE bool store_add_audit(struct store *store, const struct audit_row *row, struct error *err);
/* Leaves `head` as it was if there are no records. */
MUST_USE bool store_find_audit_head(struct store *store, struct audit_link *head, struct error *err);
/* Calls `visit` until it returns false. It may read every record, so give it a store of store_open_another.
 */
MUST_USE bool store_list_audit(struct store *store, const struct audit_filter *filter,
                               bool (*visit)(const struct audit_row *row, void *context), void *context,
                               struct error *err);
MUST_USE bool store_remove_audit(struct store *store, uint64_t through, struct error *err);
/* Removes some of the commands and sandboxes that ended before `time`. Sets `more` if it removed any. */
MUST_USE bool store_prune_history(struct store *store, int64_t time, bool *more, struct error *err);

/* How many commands ended in one way, in one hour. */
struct outcome_count {
    int64_t hour; /* since 1970 */
    const char *project;
    const char *image;
    const char *outcome;
    const char *module; /* the one that was missing, or "" */
    int64_t count;
};

MUST_USE bool store_add_outcome(struct store *store, const struct outcome_count *count, struct error *err);
/* From `like->hour` on, for its project and its image unless those are NULL. */
MUST_USE bool store_list_outcomes(struct store *store, const struct outcome_count *like,
                                  void (*visit)(const struct outcome_count *count, void *context),
                                  void *context, struct error *err);
