/* The inbox: changes that wait for a person.
 *
 * A request holds the exact change, sealed. A decision names its digest, comes from a key that had no part in
 * the request, and applies the stored change in the transaction that records it. So nothing is applied twice,
 * by halves, or otherwise than it was shown. Nothing approves by itself: a request that nobody answers
 * expires.
 */
#pragma once

#include "agents/agents.h"
#include "store/approval_record.h"

#define APPROVAL_MAX_SUMMARY (16 * KIB)
#define APPROVAL_MAX_NOTE (2 * KIB)
#define APPROVAL_MAX_CHANGE (4 * MIB) /* as JSON */
#define APPROVAL_DEFAULT_LIFE_MS (86400 * CLOCK_SECOND)
#define APPROVAL_MAX_LIFE_SECONDS (30 * 86400)

struct approval_kind {
    const char *name;
    /* Makes the change, as the requester. It must not wait. After a failure the request is still pending, and
     * the approver sees the error. NULL for a kind that changes nothing here. */
    bool (*apply)(struct agents *all, const struct caller *requester, json_t *change, struct error *err);
};

extern const struct approval_kind approval_question, approval_create_agent, approval_grant_access,
    approval_add_skill;

/* `record` needs whatever is known of who asks: it gets the rest, and is the caller's to clear. `change` is
 * an object, and is borrowed. It may be part of the caller's transaction. */
MUST_USE bool approval_request(struct agents *all, const struct caller *caller,
                               const struct approval_kind *kind, const char *summary, const json_t *change,
                               int64_t life_ms, struct approval_record *record, struct error *err);
/* Waits while it is pending. The end of `patience` is no failure. */
MUST_USE bool approval_find(struct agents *all, const struct caller *caller, const char *id,
                            const struct patience *patience, struct approval_record *record,
                            struct error *err);

struct approval_decision {
    enum {
        APPROVAL_APPROVE,
        APPROVAL_DENY,
        APPROVAL_WITHDRAW
    } verdict;
    const char *digest; /* An approval needs it. */
    const char *note;   /* may be NULL */
};

MUST_USE bool approval_decide(struct agents *all, const struct caller *caller, const char *id,
                              const struct approval_decision *decision, struct approval_record *record,
                              struct error *err);
/* `state` is NULL for any. `visit` must not wait. */
MUST_USE bool approval_list(struct agents *all, const struct caller *caller, const char *state,
                            struct page *page,
                            void (*visit)(const struct approval_record *record, void *context), void *context,
                            struct error *err);
/* A new object with its `summary` and `note`, and, unless it is from a list, its `change` and `digest`. */
json_t *approval_open(struct agents *all, const struct approval_record *record, struct error *err);

/* A chore for a ticker, with the agents as its context. */
int64_t approval_expire(void *context);
