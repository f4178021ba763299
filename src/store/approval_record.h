/* Requests that wait for a person. What was asked, and the answer's note, are stored sealed. */
#pragma once

#include "base/buffer.h"
#include "base/id.h"
#include "store/project_record.h"

#define ID_APPROVAL "apr-"

enum approval_state {
    APPROVAL_ANY, /* only in a filter */
    APPROVAL_PENDING,
    APPROVAL_APPROVED,
    APPROVAL_DENIED,
    APPROVAL_EXPIRED,
    APPROVAL_WITHDRAWN,
    APPROVAL_STATE_COUNT,
};

struct approval_record {
    uint64_t id;
    char kind[32];
    struct project_name project;
    enum approval_state state;
    struct id_text requested_by; /* the key that asked, or that declared the agent that asked */
    struct id_text prompted_by;  /* the key whose message the agent was answering, or "" */
    struct id_text decided_by;
    uint64_t agent_id; /* This and the next two may be 0. */
    uint64_t conversation_id;
    uint64_t sandbox_id;
    bool untrusted; /* Outside text had reached whoever asked. */
    char digest[65];
    int64_t created_at;
    int64_t expires_at;
    int64_t decided_at;
};

/* NULL for APPROVAL_ANY. */
const char *approval_state_name(enum approval_state state);
/* APPROVAL_ANY for a name that is not known. */
enum approval_state approval_state_from_name(const char *name);

struct sealed_approval {
    struct approval_record record;
    struct bytes summary;
    struct bytes note;
    struct bytes change; /* empty in a list */
};

/* The bytes are valid during the call, which must not wait. */
typedef void sealed_approval_visitor(const struct sealed_approval *approval, void *context);

MUST_USE bool store_add_approval(struct store *store, const struct sealed_approval *approval,
                                 struct error *err);
/* Saves the state, who decided and when, and the note. */
MUST_USE bool store_close_approval(struct store *store, const struct approval_record *record,
                                   struct bytes note, struct error *err);
/* Does not call `visit` if there is none. */
MUST_USE bool store_find_approval(struct store *store, uint64_t id, sealed_approval_visitor *visit,
                                  void *context, struct error *err);
/* `project` is NULL for all. */
MUST_USE bool store_list_approvals(struct store *store, const char *project, enum approval_state state,
                                   struct page *page, sealed_approval_visitor *visit, void *context,
                                   struct error *err);
/* Those in the project that came from this agent or, for agent 0, from no agent. */
MUST_USE bool store_count_pending_approvals(struct store *store, const char *project, uint64_t agent_id,
                                            int64_t *count, struct error *err);
/* The pending one that expires first. `id` is 0 if there is none. */
MUST_USE bool store_find_next_expiry(struct store *store, uint64_t *id, int64_t *expires_at,
                                     struct error *err);
MUST_USE bool store_remove_decided_approvals(struct store *store, int64_t before, struct error *err);
