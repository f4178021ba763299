/* Which members of a channel a message engages, as pure functions. */
#pragma once

#include "base/error.h"

#define ENGAGE_MAX_PATTERN 1024

enum engage_rule {
    ENGAGE_MENTION,
    ENGAGE_STICKY, /* from a mention, until another member is mentioned and it is not */
    ENGAGE_PATTERN,
    ENGAGE_ALWAYS,
    ENGAGE_RULE_COUNT,
};

extern const char *const engage_rule_names[ENGAGE_RULE_COUNT];

struct engage_member {
    const char *name;
    enum engage_rule rule;
    const char *pattern;
    int64_t priority;
    bool exclusive;
    bool sticky;  /* In and out. */
    bool engaged; /* Out. */
};

MUST_USE bool engage_check_pattern(const char *pattern, struct error *err);
/* `members` are in falling order of priority. Fails if a pattern takes too long over this text. */
MUST_USE bool engage_decide(struct engage_member *members, size_t count, const char *text, struct error *err);
