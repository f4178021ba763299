/* What is stored for clients that hold tokens in place of their key. No token is. */
#pragma once

#include "base/id.h"
#include "store/store.h"

#define ID_GRANT "grt-"
#define TRAFFIC_MAX_MASK 255

struct grant_record {
    uint64_t id;
    struct id_text subject; /* a sandbox's id, or a volume's */
    char key_hash[65];      /* so that it ends if the key is replaced, too */
};

typedef void grant_visitor(const struct grant_record *record, void *context);

/* Keeps the one that the key already has for the subject, if any, and sets `record->id` to that one's. */
MUST_USE bool store_add_grant(struct store *store, struct grant_record *record, struct error *err);
/* The record's id is 0 if there is none. */
MUST_USE bool store_find_grant(struct store *store, uint64_t id, struct grant_record *record,
                               struct error *err);
/* Those for sandboxes that have not stopped. `visit` must not wait. */
MUST_USE bool store_visit_live_grants(struct store *store, grant_visitor *visit, void *context,
                                      struct error *err);

/* The numbers are stored. */
enum audience {
    AUDIENCE_ADDRESS, /* whoever has the secret address, or the token */
    AUDIENCE_TOKEN,
    AUDIENCE_ANYONE,
};

/* How a sandbox takes requests that come with a grant. Zero is the default. */
struct traffic_record {
    enum audience audience;
    bool wakes;                      /* A request wakes it from a pause. */
    char mask[TRAFFIC_MAX_MASK + 1]; /* the Host that its servers see, or "" */
};

MUST_USE bool store_add_traffic(struct store *store, uint64_t sandbox_id, const struct traffic_record *record,
                                struct error *err);
MUST_USE bool store_find_traffic(struct store *store, uint64_t sandbox_id, struct traffic_record *record,
                                 struct error *err);
