/* Putting messages into a chat's transcript and queue. Each function needs a transaction, so that a message
 * moves together with whatever caused it, or not at all. */
#pragma once

#include "agents/conversation.h"
#include "store/message_record.h"

#define POST_MAX_QUEUE 1000 /* of one chat */

#define POST_MESSAGE "message" /* from a person */
#define POST_ANSWER "answer"
#define POST_HANDOFF "handoff"
#define POST_NOTICE "notice" /* from the server */

/* `record` needs its kind, sender, receiver and mark. It gets the rest. */
MUST_USE bool post_to_transcript(struct agents *all, const struct conversation *chat,
                                 struct message_record *record, const char *text, struct error *err);
/* A record's text, as a new string. */
json_t *post_open_message(const struct conversation *chat, const struct message_record *record,
                          struct error *err);

struct letter {
    const char *text;
    struct id_text key_id; /* whose message has led to it */
    int64_t hops;
    bool untrusted;
    bool quiet;    /* It is remembered, and not answered. */
    bool official; /* It is the server's, and a full queue takes it too. */
};

MUST_USE bool post_deliver(struct agents *all, const struct conversation *to, const struct letter *letter,
                           struct error *err);
json_t *post_open_delivery(const struct conversation *to, const struct delivery_record *delivery,
                           struct error *err);

/* The text under the host's stamp, with each of its lines marked so that none can pass for a stamp. The
 * caller frees it. */
char *post_quote(const char *stamp, const char *text);
