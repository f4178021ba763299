/* Conversations. Each has a key of its own, which is stored only under the master key.
 *
 * A person's chat with an agent or a channel is a *root* conversation. Every other agent that is drawn into
 * it, as a member of the channel or by a hand-off, gets a conversation of its own under that root. */
#pragma once

#include "agents/agents.h"

#define ID_CONVERSATION "cnv-"
#define ID_MESSAGE "msg-"
#define CONVERSATION_MAX_TEXT MIB /* of one message */

struct conversation {
    uint64_t id;
    uint64_t root_id;  /* its own id, for a root */
    uint64_t group_id; /* the agent's, or the channel's */
    struct project_name project;
    struct seal_key key;
    bool untrusted; /* Outside text has reached it. This is for good. */
    int64_t created_at;
};

/* ERROR_NOT_FOUND once it has been deleted. */
struct conversation *conversation_load(struct agents *all, uint64_t id, struct error *err);
void conversation_free(struct conversation *conversation);
DEFINE_AUTO(conversation, conversation_free)

MUST_USE bool conversation_distrust(struct agents *all, struct conversation *conversation, const char *reason,
                                    struct error *err);

/* Queues a notice from the host, such as a person's decision, which wakes the conversation's agent and shows
 * in the chat. It may be part of the caller's transaction. ERROR_NOT_FOUND if the conversation has gone. */
MUST_USE bool conversation_notify(struct agents *all, uint64_t id, const char *text, struct error *err);

/* Puts `content`, which it takes over, into an audit record's detail under the conversation's key. Gives
 * `detail` back. Whatever a person, a model or a tool wrote goes into a record only in this way. */
json_t *conversation_seal_detail(const struct conversation *conversation, json_t *detail, json_t *content);
