/* What stands between a person and a key for a short while: logins, tickets and sessions. Each is found by
 * the hash of its secret, and one that has expired is never found. */
#pragma once

#include "store/key_record.h"

#define LOGIN_CODE_SIZE sizeof("BCDF-GHJK")

struct login_record {
    char code[LOGIN_CODE_SIZE]; /* "" if there is no such login */
    char name[KEY_MAX_NAME + 1];
    char address[64];
    int64_t expires_at;
    bool denied;
    struct id_text key_id; /* "" until it is approved */
};

/* Removes those that have expired, and counts the rest. */
MUST_USE bool store_sweep_logins(struct store *store, int64_t now, int64_t *count, struct error *err);
MUST_USE bool store_add_login(struct store *store, const struct login_record *record, const char *hash,
                              struct error *err);
/* By `code` or by `hash`; the other is NULL. */
MUST_USE bool store_find_login(struct store *store, const char *code, const char *hash, int64_t now,
                               struct login_record *record, struct error *err);
/* Saves the decision, unless there is one already. */
MUST_USE bool store_decide_login(struct store *store, const struct login_record *record, bool *saved,
                                 struct error *err);
MUST_USE bool store_remove_login(struct store *store, const char *code, bool *removed, struct error *err);

/* A pass is a ticket or a session. Adding one removes those that have expired, and the key's oldest beyond
 * `most`. */
MUST_USE bool store_add_pass(struct store *store, const char *hash, const char *key_id, int64_t expires_at,
                             int64_t now, int64_t most, struct error *err);
MUST_USE bool store_remove_passes(struct store *store, const char *key_id, struct error *err);
/* Each leaves `key_id` "" if there is no such pass. The second removes it. */
MUST_USE bool store_find_pass(struct store *store, const char *hash, int64_t now, struct id_text *key_id,
                              struct error *err);
MUST_USE bool store_take_pass(struct store *store, const char *hash, int64_t now, struct id_text *key_id,
                              struct error *err);
