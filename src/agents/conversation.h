/* Conversations. Each has a key of its own, which is stored only under the master key. So deleting one makes
 * its content unreadable in the audit trail too. */
#pragma once

#include "agents/group.h"
#include "store/conversation_record.h"

struct conversation {
    struct conversation_record record;
    struct seal_key key;
};

void conversation_wipe(struct conversation *conversation);
#define AUTO_CONVERSATION __attribute__((cleanup(conversation_wipe))) struct conversation

/* ERROR_NOT_FOUND once it has been deleted. */
MUST_USE bool conversation_load(struct agents *all, uint64_t id, struct conversation *conversation,
                                struct error *err);
/* Each of these two makes it if there is none, and so needs a transaction. The first gives a chat, and the
 * second an agent's part in one. */
MUST_USE bool conversation_begin(struct agents *all, const struct group *group, const char *thread,
                                 struct conversation *chat, struct error *err);
MUST_USE bool conversation_join(struct agents *all, const struct conversation *chat, const char *agent_id,
                                struct conversation *conversation, struct error *err);

/* Outside text has reached it. That is for good. */
MUST_USE bool conversation_distrust(struct agents *all, struct conversation *conversation, const char *reason,
                                    struct error *err);

/* These two add to its history, and give the place. */
MUST_USE bool conversation_add(struct agents *all, const struct conversation *conversation,
                               const json_t *message, int64_t *place, struct error *err);
MUST_USE bool conversation_hear(struct agents *all, struct conversation *conversation, const char *text,
                                bool untrusted, int64_t *place, struct error *err);
/* A new list: all from the place `since`, and before that as much as fits in `limit` bytes. */
json_t *conversation_history(struct agents *all, const struct conversation *conversation, int64_t since,
                             size_t limit, struct error *err);

/* Audits something that happened in it. `detail` holds what may be read in the clear, and `content`, which
 * may be NULL, whatever a person, a model or a tool wrote. It takes over both. */
MUST_USE bool conversation_audit(struct agents *all, const struct conversation *conversation,
                                 const char *type, const char *outcome, json_t *detail, json_t *content,
                                 struct error *err);
/* That content again, from a record that the caller may read. */
json_t *conversation_unseal(struct agents *all, const json_t *record, struct error *err);
