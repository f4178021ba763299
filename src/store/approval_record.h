/* Requests for a person's approval. */
#pragma once

#include "base/buffer.h"
#include "base/id.h"
#include "store/project_record.h"

#define ID_APPROVAL "apr-"

struct approval_record {
    uint64_t id;
    struct project_name project;
    char kind[32];
    char state[16];
    struct id_text key_id;      /* who asked, or declared the agent that did */
    struct id_text prompted_by; /* whose message that agent was answering, or "" */
    struct id_text agent_id;    /* "" unless an agent asked */
    uint64_t conversation_id;   /* which is told the decision, or 0 */
    uint64_t sandbox_id;
    bool untrusted;
    int64_t created_at;
    int64_t expires_at;
    int64_t decided_at; /* 0 while it is pending */
    struct id_text decided_by;
    struct buffer sealed_summary;
    struct buffer sealed_note;
    struct buffer sealed_change; /* empty in a list */
};

void approval_record_clear(struct approval_record *record);
#define AUTO_APPROVAL_RECORD __attribute__((cleanup(approval_record_clear))) struct approval_record

MUST_USE bool store_add_approval(struct store *store, const struct approval_record *record,
                                 struct error *err);
/* Saves the state, the decision and the note. */
MUST_USE bool store_update_approval(struct store *store, const struct approval_record *record,
                                    struct error *err);
/* Leaves record->id 0 if there is none. */
MUST_USE bool store_find_approval(struct store *store, uint64_t id, struct approval_record *record,
                                  struct error *err);
/* `project` and `state` are NULL for any. `visit` must not wait. */
MUST_USE bool store_list_approvals(struct store *store, const char *project, const char *state,
                                   struct page *page,
                                   void (*visit)(const struct approval_record *record, void *context),
                                   void *context, struct error *err);
/* Those that are pending in a project, and with a `conversation_id` only that one's. */
MUST_USE bool store_count_pending(struct store *store, const char *project, uint64_t conversation_id,
                                  int64_t *count, struct error *err);
/* One that is pending though its time is up; or 0. */
MUST_USE bool store_find_overdue(struct store *store, int64_t now, uint64_t *id, struct error *err);
/* Removes some that were decided before `time`. */
MUST_USE bool store_prune_approvals(struct store *store, int64_t time, struct error *err);
