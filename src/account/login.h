/* Giving a machine a key with nothing pasted, after RFC 8628. The machine begins a login, keeps its secret
 * device code and shows its short code. An owner approves the short code, and the machine then claims the
 * key. The key's secret is made only then, so it is never stored. */
#pragma once

#include "account/key.h"
#include "store/login_record.h"

#define LOGIN_POLL_SECONDS 1

/* `name` is what the machine proposes for its key, and `address` is where it asks from. */
MUST_USE bool login_begin(struct store *store, const char *name, const char *address,
                          struct login_record *login, struct credential *device_code, struct error *err);

/* These three take a code in any case, with or without its hyphen. Wrong codes are rate-limited. */
MUST_USE bool login_find(struct store *store, const struct caller *caller, const char *code,
                         struct login_record *login, struct error *err);
MUST_USE bool login_approve(struct store *store, const struct caller *caller, const char *code,
                            struct key_options options, struct key_record *key, struct error *err);
MUST_USE bool login_deny(struct store *store, const struct caller *caller, const char *code,
                         struct error *err);

/* Leaves the key's id "" while nobody has decided. Gives the secret once. */
MUST_USE bool login_claim(struct store *store, const char *device_code, struct key_record *key,
                          struct credential *secret, struct error *err);
