/* API keys, of which only a hash is stored. */
#pragma once

#include "base/id.h"
#include "store/store.h"

#define ID_KEY "key-"

/* Each leaves `id` 0 if there is no such key. */
MUST_USE bool store_find_key(struct store *store, const char *hash, uint64_t *id, struct error *err);
MUST_USE bool store_find_key_named(struct store *store, const char *name, uint64_t *id, struct error *err);
/* Adds a key, or gives the one with that id a new hash. */
MUST_USE bool store_put_key(struct store *store, uint64_t id, const char *name, const char *hash,
                            struct error *err);
