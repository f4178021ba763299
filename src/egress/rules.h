/* What may be reached, as pure functions. A sandbox has rules, and the operator's policy stands over them. */
#pragma once

#include "egress/pattern.h"
#include "egress/verdict.h"

/* Zero allows the whole public internet. */
struct rules {
    bool offline;
    bool listed; /* Only `allow` can be reached. */
    struct patterns allow;
    struct patterns deny;
};

#define AUTO_RULES __attribute__((cleanup(rules_clear))) struct rules

void rules_clear(struct rules *rules);
/* From an object with `internet`, `allow` and `deny`, each optional, as is the object. `rules` starts as
 * zero, and must be cleared even if this fails. */
MUST_USE bool rules_parse(json_t *object, json_t *lists, struct rules *rules, struct error *err);

struct policy {
    struct rules ceiling;
    struct patterns allow_private;
};

/* All that is known of an attempt so far. */
struct attempt {
    struct target target;
    bool resolved; /* These three: where the name led. */
    struct address address;
    bool own_address;
    /* What its first bytes have shown. */
    bool disguised;      /* They could hide a name. */
    struct target claim; /* The name that they give, if its host is not "". */
};

/* More knowledge never turns a refusal into VERDICT_ALLOWED. So this is asked before a name is resolved, for
 * each address, for each name in the traffic, and whenever the rules change. */
enum verdict rules_judge(const struct policy *policy, const struct rules *rules,
                         const struct attempt *attempt);
