/* What people do with chats. Every dialect of the API goes through these. */
#pragma once

#include "agents/post.h"

#define CHAT_DEFAULT_THREAD "main"

struct chat_address {
    const char *group; /* an agent or a channel, by id or name */
    const char *thread;
};

struct chat_receipt {
    uint64_t chat_id;
    uint64_t message_id;
    uint64_t cursor; /* Its answers come after this. */
    json_t *engaged; /* The caller's list gets the names of those who will answer. */
};

/* Returns once the message is queued. `untrusted` if it holds outside text. */
MUST_USE bool chat_send(struct agents *all, const struct caller *caller, struct chat_address address,
                        const char *text, bool untrusted, struct chat_receipt *receipt, struct error *err);

/* `visit` borrows its arguments, and must not wait. */
struct chat_visitor {
    void (*visit)(const struct message_record *record, json_t *text, void *context);
    void *context;
};

struct chat_reading {
    uint64_t cursor; /* In and out: the last message that was looked at. */
    uint64_t limit;
    bool all; /* Otherwise only what was said to people: answers and notices. */
    struct chat_visitor visitor;

    uint64_t chat_id; /* Out, like the next three. 0 until the first message. */
    uint64_t count;
    bool more; /* Some were left for the next reading, and no bell will ring for them. */
    bool busy; /* That, or more is on its way. */
};

/* The bell rings with the group's id whenever this is worth calling again. */
MUST_USE bool chat_read(struct agents *all, const struct group *group, const char *thread,
                        struct chat_reading *reading, struct error *err);
MUST_USE bool chat_list_handoffs(struct agents *all, const struct caller *caller, struct page *page,
                                 struct chat_visitor visitor, struct error *err);

/* An agent's conversation in a chat. With NULL for `agent`, the chat's own. */
MUST_USE bool chat_find_part(struct agents *all, const struct caller *caller, const char *id,
                             const char *agent, struct conversation *part, struct error *err);
/* With its agents' conversations, their files and their keys. */
MUST_USE bool chat_delete(struct agents *all, const struct caller *caller, const char *id, struct error *err);
