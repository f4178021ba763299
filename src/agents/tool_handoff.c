/* hand_off: the only way from one agent to another. The host knows the sender by its box, and stamps it. */
#include <inttypes.h>

#include "agents/post.h"
#include "agents/tool.h"
#include "agents/words.h"
#include "base/memory.h"
#include "http/field.h"

#define MINUTE_MS (60 * CLOCK_SECOND)

static void name_routes(const struct turn *turn, struct buffer *out)
{
    json_auto_t *names = group_names(turn->all, turn->agent->group.project, turn->agent->hands_to);
    words_put_list(out, names);
}

/* An agent with no route to it is answered as one that does not exist. */
static bool find_receiver(const struct turn *turn, const char *name, struct group *receiver,
                          struct error *err)
{
    if (group_locate_in(turn->all, turn->agent->group.project, ID_AGENT, name, receiver, err)
        && words_listed(turn->agent->hands_to, receiver->id.text))
        return true;
    AUTO_BUFFER names = {0};
    name_routes(turn, &names);
    return error_set(err, ERROR_FORBIDDEN, "You have no route to \"%.100s\". You can hand work to: %.500s",
                     name, buffer_text(&names));
}

static bool check_limits(const struct turn *turn, struct error *err)
{
    const struct agents_settings *settings = turn->all->settings;
    struct allowance allowance = {turn->agent->group.id.text, "handoffs", clock_wall() / MINUTE_MS};
    int64_t used;
    if ((uint64_t)turn->delivery->hops >= settings->max_hops) {
        error_fill(err, ERROR_RESOURCE_LIMIT,
                   "This work has already been handed on %" PRIu64 " times, which is the limit",
                   settings->max_hops);
        return error_hint(err, "Answer with what you have.");
    }
    if (!store_read_allowance(turn->all->store, allowance, &used, err))
        return false;
    if ((uint64_t)used < settings->handoffs_per_minute)
        return store_use_allowance(turn->all->store, allowance, 1, err);
    error_fill(err, ERROR_TOO_MANY_REQUESTS, "You have made your %" PRIu64 " hand-offs for this minute",
               settings->handoffs_per_minute);
    return error_hint(err, "Answer with what you have.");
}

static bool hand_off(struct tool_use *use, struct error *err)
{
    struct turn *turn = use->turn;
    struct agents *all = turn->all;
    const char *to = "", *text = "";
    AUTO_GROUP receiver = {0};
    AUTO_CONVERSATION chat = {0};
    AUTO_CONVERSATION theirs = {0};
    if (!field_read_object(use->arguments, FIELDS({"to", FIELD_TEXT, &to}, {"text", FIELD_TEXT, &text}), err)
        || !(*text || error_set(err, ERROR_INVALID_REQUEST, "text is missing"))
        || !words_check_length("text", text, AGENTS_MAX_TEXT, err) || !find_receiver(turn, to, &receiver, err)
        || !check_limits(turn, err))
        return false;

    AUTO_FREE char *stamp =
        memory_format("The agent @%s handed you this", group_handle(turn->agent->name).text);
    AUTO_FREE char *quoted = post_quote(stamp, text);
    struct letter letter = {quoted, turn->delivery->key_id, turn->delivery->hops + 1,
                            turn->conversation.record.untrusted};
    struct message_record record = {
        .kind = POST_HANDOFF, turn->agent->name, group_name(&receiver), letter.untrusted};
    buffer_put_format(&use->result, "Handed to %s, who will answer in the chat once you have.",
                      group_name(&receiver));
    return conversation_load(all, turn->delivery->chat_id, &chat, err)
           && conversation_join(all, &chat, receiver.id.text, &theirs, err)
           && post_deliver(all, &theirs, &letter, err) && post_to_transcript(all, &chat, &record, text, err)
           && conversation_audit(all, &turn->conversation, "handoff.sent", NULL,
                                 json_pack("{s:s, s:s, s:I, s:b}", "from", record.sender, "to",
                                           record.receiver, "hops", (json_int_t)letter.hops, "untrusted",
                                           letter.untrusted),
                                 json_pack("{s:s}", "text", text), err);
}

const struct agent_tool tool_hand_off = {
    "hand_off",
    "Hand work to another agent, who sees only this text and answers in the chat. You can hand work to: ",
    TOOL_SCHEMA(TOOL_FIELD("to", "string", "The agent's name.") ", " TOOL_FIELD(
                    "text", "string", "The work, with all that it needs."),
                "\"to\", \"text\""),
    TOOL_INSIDE,
    hand_off,
    .elaborate = name_routes,
};
