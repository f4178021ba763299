#include "cli/member.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/request.h"

#define PATTERN "pattern="
#define PRIORITY "priority="

static bool put_once(json_t *member, const char *field, json_t *value)
{
    bool is_new = !json_object_get(member, field);
    return json_object_set_new(member, field, value) == 0 && is_new;
}

static bool put_rule(json_t *member, const char *rule)
{
    uint64_t number;
    if (text_equal(rule, "mention") || text_equal(rule, "sticky") || text_equal(rule, "always"))
        return put_once(member, "engage", json_string(rule));
    if (text_equal(rule, "remember") || text_equal(rule, "drop"))
        return put_once(member, "otherwise", json_string(rule));
    if (text_equal(rule, "exclusive"))
        return put_once(member, "exclusive", json_true());
    if (text_starts_with(rule, PATTERN))
        return put_once(member, "engage", json_string("pattern"))
               && put_once(member, "pattern", json_string(rule + strlen(PATTERN)));
    return text_starts_with(rule, PRIORITY)
           && text_parse_number(rule + strlen(PRIORITY), 10, INT32_MAX, &number)
           && put_once(member, "priority", json_integer((json_int_t)number));
}

json_t *member_parse(const char *text, struct error *err)
{
    json_auto_t *checked = request_text(text, err);
    if (!checked)
        return NULL;
    size_t length = strcspn(text, ",");
    json_auto_t *member = json_pack("{s:s%}", "agent", text, length);
    for (const char *at = text + length; *at; at += length) {
        at += 1 + strspn(at + 1, " ");
        length = strcspn(at, text_starts_with(at, PATTERN) ? "" : ",");
        AUTO_FREE char *rule = memory_copy(at, length);
        if (put_rule(member, rule))
            continue;
        error_fill(err, ERROR_INVALID_REQUEST, "\"%.100s\" is no rule, or repeats one, in --member %.200s",
                   rule, text);
        error_fill_hint(err,
                        "The rules are priority=N, exclusive, remember or drop, and one of mention, sticky, "
                        "always and pattern=REGEX, which goes last.");
        return NULL;
    }
    return TAKE(member);
}
