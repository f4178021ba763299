/* The answers to requests that came with an Idempotency-Key. Each is kept for a day. */
#pragma once

#include "base/buffer.h"
#include "store/store.h"

struct answer_record {
    char request[65];
    int64_t server; /* the run of the server that took the request */
    int status;     /* 0 until it has been answered */
    struct buffer body;
};

/* Records that this request is under way, and sets `claimed`. If `name` is taken, it fills in `earlier`
 * instead, whose body the caller frees. */
MUST_USE bool store_claim_answer(struct store *store, const char *name, const char *request, int64_t server,
                                 bool *claimed, struct answer_record *earlier, struct error *err);
MUST_USE bool store_keep_answer(struct store *store, const char *name, int status, struct bytes body,
                                struct error *err);
MUST_USE bool store_drop_answer(struct store *store, const char *name, struct error *err);
