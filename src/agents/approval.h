/* The inbox: changes that wait for a person.
 *
 * A request holds the exact change, sealed, and a digest that covers it. A decision names that digest, comes
 * from a key that had no part in the request, and applies the stored change in the transaction that records
 * it. So nothing is applied twice, by halves, or otherwise than it was shown. Nothing here approves by
 * itself: a request that nobody answers expires. */
#pragma once

#include "account/caller.h"
#include "sandbox/patience.h"
#include "store/approval_record.h"
#include "store/seal.h"

#define APPROVAL_MAX_SUMMARY (8 * KIB)
#define APPROVAL_MAX_NOTE (2 * KIB)
#define APPROVAL_MAX_CHANGE (8 * MIB) /* as JSON */
#define APPROVAL_DEFAULT_LIFE_SECONDS 86400
#define APPROVAL_MAX_LIFE_SECONDS (30 * 86400)

struct agents;

struct approval {
    struct approval_record record;
    char *summary;
    char *note;     /* "" for none */
    json_t *change; /* an object; NULL in a list */
};

void approval_clear(struct approval *approval);
#define AUTO_APPROVAL __attribute__((cleanup(approval_clear))) struct approval

/* A kind of change. approval_kinds lists them all. */
struct approval_kind {
    const char *name;
    /* Refuses a change that could not be applied, and otherwise says in a line what it would do. */
    bool (*describe)(struct agents *agents, const struct caller *requester, json_t *change,
                     struct buffer *summary, struct error *err);
    /* Makes the change, as the requester, inside the decision's transaction: it must not wait. After a failure
     * the request is still pending, and the approver sees the error. */
    bool (*apply)(struct agents *agents, const struct caller *requester, json_t *change, struct error *err);
};

/* It ends with NULL. */
extern const struct approval_kind *const approval_kinds[];

struct approvals;

/* Starts the thread that expires requests. The arguments must outlive the result. */
struct approvals *approvals_open(struct store *store, const struct seal_key *key, struct agents *agents,
                                 struct error *err);
/* Nothing expires from here on, so the inbox no longer calls on the agents by itself. */
void approvals_stop(struct approvals *all);
void approvals_close(struct approvals *all);
DEFINE_AUTO(approvals, approvals_close)

/* All but the change may be absent. */
struct approval_request {
    const struct approval_kind *kind; /* NULL for a plain question, which changes nothing here */
    json_t *change;                   /* an object, borrowed */
    const char *summary;              /* of a plain question */
    int64_t life_ms;
    uint64_t agent_id;        /* who asks, if an agent does */
    uint64_t conversation_id; /* which is told the answer */
    uint64_t sandbox_id;
    const char *prompted_by;
    bool untrusted;
};

/* Each of these fills `approval`, for the caller to clear. */
MUST_USE bool approval_request(struct approvals *all, const struct caller *caller,
                               const struct approval_request *request, struct approval *approval,
                               struct error *err);
/* Waits while it is pending. The end of `patience`, which may be NULL, is no failure. */
MUST_USE bool approval_find(struct approvals *all, const struct caller *caller, const char *id,
                            const struct patience *patience, struct approval *approval, struct error *err);

struct approval_decision {
    bool approve;
    const char *digest; /* Only a denial may leave it out. */
    const char *note;   /* may be NULL */
};

MUST_USE bool approval_decide(struct approvals *all, const struct caller *caller, const char *id,
                              const struct approval_decision *decision, struct approval *approval,
                              struct error *err);
MUST_USE bool approval_withdraw(struct approvals *all, const struct caller *caller, const char *id,
                                struct approval *approval, struct error *err);

/* `visit` must not wait. */
MUST_USE bool approval_list(struct approvals *all, const struct caller *caller, enum approval_state state,
                            struct page *page, void (*visit)(const struct approval *approval, void *context),
                            void *context, struct error *err);

/* As the API shows it. A new reference. */
json_t *approval_describe(const struct approval *approval);
