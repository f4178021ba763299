/* What is stored about a sealed agent or a channel. A chat addresses either, so in a project they share one
 * space of names. Strings and bytes belong to whoever filled a record in. */
#pragma once

#include "base/buffer.h"
#include "base/id.h"
#include "store/project_record.h"

#define ID_AGENT "agt-"
#define ID_CHANNEL "chn-"

struct group_record {
    const char *id;
    const char *project;
    const char *handle; /* its name, as group_handle folds it */
    const char *name;
    const char *key_id; /* who last declared it */
    struct bytes sealed;
    int64_t created_at;
    int64_t updated_at;
};

/* `visit` borrows the record, and must not wait. */
struct group_visitor {
    void (*visit)(const struct group_record *record, void *context);
    void *context;
};

/* Adds or replaces it. ERROR_ALREADY_EXISTS if another has the handle. */
MUST_USE bool store_put_group(struct store *store, const struct group_record *record, struct error *err);
/* Its conversations, skills and allowances go with it. */
MUST_USE bool store_delete_group(struct store *store, const char *id, struct error *err);
/* Each visits nothing if there is none, and leaves `sealed` out. */
MUST_USE bool store_find_group(struct store *store, const char *id, struct group_visitor visitor,
                               struct error *err);
MUST_USE bool store_find_group_named(struct store *store, const char *project, const char *handle,
                                     struct group_visitor visitor, struct error *err);
/* Appends nothing if there is none. */
MUST_USE bool store_read_group(struct store *store, const char *id, struct buffer *sealed, struct error *err);
/* Those whose id has the prefix, in one project or with NULL in all. They too lack `sealed`. */
MUST_USE bool store_list_groups(struct store *store, const char *prefix, const char *project,
                                struct page *page, struct group_visitor visitor, struct error *err);
MUST_USE bool store_count_groups(struct store *store, const char *project, int64_t *count, struct error *err);

/* How much of something an agent has used in one minute or day. Only the latest period is kept. */
struct allowance {
    const char *agent_id;
    const char *what;
    int64_t period;
};

MUST_USE bool store_read_allowance(struct store *store, struct allowance allowance, int64_t *used,
                                   struct error *err);
/* `amount` may be negative. For a period that has been replaced, or an agent that has gone, it does nothing.
 */
MUST_USE bool store_use_allowance(struct store *store, struct allowance allowance, int64_t amount,
                                  struct error *err);

MUST_USE bool store_put_skill(struct store *store, const char *agent_id, const char *name,
                              struct bytes sealed, struct error *err);
MUST_USE bool store_delete_skill(struct store *store, const char *agent_id, const char *name,
                                 struct error *err);
/* Appends nothing if there is none. */
MUST_USE bool store_read_skill(struct store *store, const char *agent_id, const char *name,
                               struct buffer *sealed, struct error *err);
