/* API keys, of which only a hash is stored. A user of the unix socket has a record too, with no hash. */
#pragma once

#include "base/id.h"
#include "store/project_record.h"

#define ID_KEY "key-"
#define KEY_LOCAL_PREFIX "uid-"
#define KEY_MAX_NAME 63
#define KEY_NO_LIMIT (-1)

enum role {
    ROLE_NONE, /* may do nothing */
    ROLE_OWNER,
    ROLE_FULL,
    ROLE_READ_ONLY,
    ROLE_APPROVER,
    ROLE_COUNT,
};

struct key_record {
    struct id_text id; /* "key-…", or "uid-N" for a user of the unix socket */
    char name[KEY_MAX_NAME + 1];
    enum role role;
    struct project_name project;
    int64_t daily_limit_micros;
    int64_t created_at;
    int64_t expires_at; /* This and the next are 0 for never. */
    int64_t revoked_at;
};

/* NULL for ROLE_NONE. */
const char *role_name(enum role role);
/* ROLE_NONE for a name that is not known. */
enum role role_from_name(const char *name);

/* Each leaves the record's id "" if there is no such key. */
MUST_USE bool store_find_key_by_hash(struct store *store, const char *hash, struct key_record *record,
                                     struct error *err);
/* By id, or the newest with that name, which alone can be one that is not revoked. */
MUST_USE bool store_find_key(struct store *store, const char *id_or_name, struct key_record *record,
                             struct error *err);

/* `hash` may be NULL. ERROR_ALREADY_EXISTS if a key that is not revoked has the name. */
MUST_USE bool store_add_key(struct store *store, const struct key_record *record, const char *hash,
                            struct error *err);
/* Saves the role, the project, the limit and when it ends. */
MUST_USE bool store_update_key(struct store *store, const struct key_record *record, struct error *err);
MUST_USE bool store_set_key_hash(struct store *store, const char *id, const char *hash, struct error *err);
/* `visit` must not wait. */
MUST_USE bool store_list_keys(struct store *store, struct page *page,
                              void (*visit)(const struct key_record *record, void *context), void *context,
                              struct error *err);
