/* What is stored about a sealed agent, or about a channel. The two share one space of names in a project,
 * since a chat addresses either. */
#pragma once

#include "base/buffer.h"
#include "base/id.h"
#include "store/project_record.h"

#define ID_AGENT "agt-"
#define ID_CHANNEL "chn-"

enum group_kind {
    GROUP_ANY, /* only in a search */
    GROUP_AGENT,
    GROUP_CHANNEL,
};

/* The strings and the bytes belong to whoever filled the record in. */
struct group_record {
    uint64_t id;
    enum group_kind kind;
    const char *project;
    const char *handle;  /* its name, as agent_handle folds it */
    const char *key_id;  /* who declared it */
    struct bytes sealed; /* its definition, as store/seal.h has it */
    int64_t created_at;
    int64_t updated_at;
};

/* `visit` borrows the record, and must not wait. */
struct group_visitor {
    void (*visit)(const struct group_record *record, void *context);
    void *context;
};

/* ERROR_ALREADY_EXISTS if the handle is taken. */
MUST_USE bool store_add_group(struct store *store, const struct group_record *record, struct error *err);
/* Saves the handle, the key, the definition and `updated_at`. */
MUST_USE bool store_update_group(struct store *store, const struct group_record *record, struct error *err);
/* Its conversations go with it. */
MUST_USE bool store_delete_group(struct store *store, uint64_t id, struct error *err);
/* By `like->id` if that is set, or else by project and handle. It visits nothing if there is none. */
MUST_USE bool store_find_group(struct store *store, const struct group_record *like,
                               struct group_visitor visitor, struct error *err);
/* Those of one project, or with NULL of all. */
MUST_USE bool store_list_groups(struct store *store, enum group_kind kind, const char *project,
                                struct page *page, struct group_visitor visitor, struct error *err);
MUST_USE bool store_count_groups(struct store *store, const char *project, uint64_t *count,
                                 struct error *err);
