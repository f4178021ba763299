#include "agents/delivery.h"

#include <inttypes.h>

#include "agents/bell.h"
#include "agents/channel.h"
#include "agents/turn.h"
#include "agents/words.h"
#include "audit/audit.h"
#include "base/memory.h"

/* A message that brings the server down must not do so for ever. */
#define MAX_ATTEMPTS 8

/* The message enters the history once, however often its turn is begun. */
static bool take_in(struct turn *turn, struct error *err)
{
    struct delivery_record *delivery = turn->delivery;
    delivery->attempts++;
    json_auto_t *text = post_open_delivery(&turn->conversation, delivery, err);
    return text
           && (delivery->turn_start
               || conversation_hear(turn->all, &turn->conversation, json_string_value(text),
                                    delivery->untrusted, &delivery->turn_start, err))
           && store_update_delivery(turn->all->store, delivery, err);
}

static bool post_ending(struct turn *turn, const struct conversation *chat, const char *answer,
                        const struct error *failure, struct error *err)
{
    struct agents *all = turn->all;
    const char *name = turn->agent ? turn->agent->name : turn->conversation.record.group_id.text;
    struct message_record record = {
        .kind = POST_ANSWER, .sender = name, .untrusted = turn->conversation.record.untrusted};
    json_auto_t *why = failure ? words_of_error(failure) : NULL;
    AUTO_FREE char *notice =
        failure ? memory_format("%s could not answer. %s", name, json_string_value(why)) : NULL;
    if (failure)
        record = (struct message_record){.kind = POST_NOTICE, .untrusted = record.untrusted};
    const char *text = notice ?: answer;
    return (!*text || post_to_transcript(all, chat, &record, text, err))
           && (failure || !*text || channel_share(all, chat, &turn->conversation, name, text, err))
           && conversation_audit(
               all, &turn->conversation, "turn.ended", failure ? error_code_name(failure->code) : "ok",
               json_pack("{s:I, s:I}", "model_calls", (json_int_t)turn->delivery->model_calls, "tool_calls",
                         (json_int_t)turn->delivery->tool_calls),
               json_pack("{s:s}", "text", text), err);
}

/* `answer` and `failure` are both NULL for a message that is only remembered. */
static bool finish(struct turn *turn, const char *answer, const struct error *failure, struct error *err)
{
    struct agents *all = turn->all;
    AUTO_CONVERSATION chat = {0};
    if (!store_update_delivery(all->store, turn->delivery, err)
        || !conversation_load(all, turn->delivery->chat_id, &chat, err))
        return false;
    bell_ring(all->bell, chat.record.group_id.text);
    return ((!answer && !failure) || post_ending(turn, &chat, answer, failure, err))
           && store_delete_delivery(all->store, turn->delivery, err);
}

static bool serve(struct turn *turn, struct seat **seats, const struct patience *patience, struct error *err)
{
    struct store *store = turn->all->store;
    struct delivery_record *delivery = turn->delivery;
    if (!conversation_load(turn->all, delivery->conversation_id, &turn->conversation, err)
        || !store_begin(store, err)
        || !store_end(store, take_in(turn, err) && (!delivery->quiet || finish(turn, NULL, NULL, err)), err))
        return false;
    if (delivery->quiet)
        return true;

    struct error failure;
    uint64_t seconds = turn->all->settings->turn_seconds;
    turn->seat = seat_take(seats, delivery->conversation_id);
    turn->patience = patience_within(patience, (int64_t)seconds * CLOCK_SECOND);
    error_fill(&failure, ERROR_INTERNAL, "The server stopped %d times while it was at work", MAX_ATTEMPTS);
    json_auto_t *answer = delivery->attempts <= MAX_ATTEMPTS ? turn_run(turn, &failure) : NULL;
    turn->seat->idle_at =
        clock_after(turn->agent ? (int64_t)turn->agent->limits.idle_seconds * CLOCK_SECOND : 0);
    if (!answer && patience_is_over(patience))
        return true;
    if (!answer && patience_is_over(&turn->patience)) {
        error_fill(&failure, ERROR_TIMEOUT, "It took longer than the %" PRIu64 " seconds that a turn may",
                   seconds);
        error_fill_hint(&failure, "Ask for less at a time, or raise agents.turn_seconds.");
    }
    return store_begin(store, err)
           && store_end(store, finish(turn, json_string_value(answer), answer ? NULL : &failure, err), err);
}

bool delivery_serve(struct agents *all, struct seat **seats, struct delivery_record *delivery,
                    const struct patience *patience, struct error *err)
{
    struct turn turn = {all, delivery};
    bool served = serve(&turn, seats, patience, err);
    agent_free(turn.agent);
    conversation_wipe(&turn.conversation);
    *audit_actor() = (struct audit_actor){0};
    /* Whatever was deleted took the message with it. */
    return served || err->code == ERROR_NOT_FOUND;
}
