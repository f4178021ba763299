#include "agents/engage.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <string.h>

#include "agents/group.h"
#include "agents/words.h"
#include "base/memory.h"
#include "base/text.h"

/* For all of one message's patterns. PCRE2's own limit counts afresh at each place in the text. */
#define MATCH_MS 250
#define MATCH_HEAP_KIB 8192

const char *const engage_rule_names[ENGAGE_RULE_COUNT] = {"mention", "sticky", "pattern", "always"};

static pcre2_code *compile(const char *pattern, struct error *err)
{
    int code;
    PCRE2_SIZE offset;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_CASELESS | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT,
                      &code, &offset, NULL);
    PCRE2_UCHAR why[128];
    if (!compiled) {
        pcre2_get_error_message(code, why, sizeof(why));
        error_fill(err, ERROR_INVALID_REQUEST, "The pattern is no regular expression: %s, at offset %zu",
                   (char *)why, (size_t)offset);
    }
    return compiled;
}

bool engage_check_pattern(const char *pattern, struct error *err)
{
    pcre2_code *compiled =
        words_check_length("pattern", pattern, ENGAGE_MAX_PATTERN, err) ? compile(pattern, err) : NULL;
    bool valid = compiled != NULL;
    pcre2_code_free(compiled);
    return valid;
}

static int check_time(pcre2_callout_block *step, void *deadline)
{
    (void)step;
    return clock_now() > *(int64_t *)deadline ? PCRE2_ERROR_CALLOUT : 0;
}

static bool match(struct engage_member *member, const char *text, int64_t deadline, struct error *err)
{
    pcre2_code *compiled = compile(member->pattern, err);
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    int found = PCRE2_ERROR_NOMEMORY;
    if (compiled && data && context) {
        pcre2_set_callout(context, check_time, &deadline);
        pcre2_set_heap_limit(context, MATCH_HEAP_KIB);
        found = pcre2_match(compiled, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, data, context);
    }
    pcre2_match_context_free(context);
    pcre2_match_data_free(data);
    pcre2_code_free(compiled);
    member->engaged = found >= 0;
    if (found >= PCRE2_ERROR_NOMATCH)
        return true;
    error_fill(err, ERROR_RESOURCE_LIMIT, "The pattern of %s takes too long over this message", member->name);
    return error_hint(err, "Give it a simpler one, with no repeat inside a repeat.");
}

static bool is_word(char character)
{
    return (uint8_t)character < 0x80 && (isalnum(character) || character == '-' || character == '_');
}

/* An address, such as a@writer.example, mentions nobody. */
static bool mentions(const char *text, const char *name)
{
    struct handle handle = group_handle(name);
    size_t length = strlen(handle.text);
    for (const char *at = text; (at = strchr(at, '@')); at++)
        if ((at == text || !is_word(at[-1])) && strncasecmp(at + 1, handle.text, length) == 0
            && !is_word(at[1 + length]))
            return true;
    return false;
}

bool engage_decide(struct engage_member *members, size_t count, const char *text, struct error *err)
{
    bool anyone = false;
    for (size_t i = 0; i < count; i++)
        anyone |= members[i].engaged = mentions(text, members[i].name);

    int64_t deadline = clock_after(MATCH_MS), floor = INT64_MIN;
    for (struct engage_member *member = members; member < members + count; member++) {
        member->sticky = member->rule == ENGAGE_STICKY && (anyone ? member->engaged : member->sticky);
        if (member->priority < floor)
            member->engaged = false;
        else if (member->rule == ENGAGE_PATTERN && !match(member, text, deadline, err))
            return false;
        else
            member->engaged |= member->sticky || member->rule == ENGAGE_ALWAYS;
        if (member->engaged && member->exclusive)
            floor = member->priority;
    }
    return true;
}
