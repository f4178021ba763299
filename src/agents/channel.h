/* Channels: chats that several agents share. */
#pragma once

#include "agents/post.h"

#define CHANNEL_MAX_MEMBERS 64

/* `changes` holds `name` and `members`, each of which replaces what there was. With NULL for `id_or_name` it
 * makes a channel. */
MUST_USE bool channel_declare(struct agents *all, const struct caller *caller, const char *id_or_name,
                              json_t *changes, struct group *channel, struct error *err);
/* A new list of the members that still exist, with their agents' names, in the order that they answer. */
json_t *channel_members(struct agents *all, const struct group *channel);

/* Who is to answer a message, and who to remember it. */
struct routing;

/* It may take a moment, so it belongs outside a transaction. `chat` need not be stored yet. */
struct routing *channel_route(struct agents *all, const struct group *channel, uint64_t chat_id,
                              const char *text, struct error *err);
void routing_free(struct routing *routing);
DEFINE_AUTO(routing, routing_free)
/* Queues the message, and appends the names of those who will answer. This and the next need a transaction.
 */
MUST_USE bool routing_deliver(struct agents *all, const struct routing *routing,
                              const struct conversation *chat, struct letter letter, json_t *engaged,
                              struct error *err);
/* Gives an agent's answer to the other members who remember. It does nothing in a chat with one agent. */
MUST_USE bool channel_share(struct agents *all, const struct conversation *chat,
                            const struct conversation *speaker, const char *name, const char *text,
                            struct error *err);
