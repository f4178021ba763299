/* What is stored about a preview. Its token is not: only a hash is. */
#pragma once

#include "base/id.h"
#include "store/store.h"

#define ID_PREVIEW "pvw-"

struct preview_record {
    uint64_t id;
    uint64_t sandbox_id;
    struct id_text key_id; /* who was given its token */
    uint16_t port;
    bool keep_host;
    char token_hash[65];
    int64_t created_at;
    int64_t expires_at;
};

typedef void preview_visitor(const struct preview_record *record, void *context);

/* Adds it, or replaces its token and expiry. */
MUST_USE bool store_put_preview(struct store *store, const struct preview_record *record, struct error *err);
/* The record's id is 0 if there is none. */
MUST_USE bool store_find_preview(struct store *store, uint64_t id, struct preview_record *record,
                                 struct error *err);
MUST_USE bool store_remove_preview(struct store *store, uint64_t id, struct error *err);
MUST_USE bool store_remove_expired_previews(struct store *store, int64_t before, struct error *err);

/* These two leave out previews that have expired, or whose sandbox has stopped. Sandbox 0 counts them all. */
MUST_USE bool store_count_previews(struct store *store, uint64_t sandbox_id, uint64_t *count,
                                   struct error *err);
MUST_USE bool store_list_previews(struct store *store, uint64_t sandbox_id, struct page *page,
                                  preview_visitor *visit, void *context, struct error *err);
