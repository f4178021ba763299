#include "egress/rules.h"

#include "base/text.h"

void rules_clear(struct rules *rules)
{
    patterns_clear(&rules->allow);
    patterns_clear(&rules->deny);
}

static bool parse_field(const char *name, const json_t *value, json_t *lists, struct rules *rules,
                        struct error *err)
{
    bool allow = text_equal(name, "allow");
    if (allow || text_equal(name, "deny")) {
        rules->listed = rules->listed || (allow && !json_is_null(value));
        return json_is_null(value) || patterns_add(allow ? &rules->allow : &rules->deny, value, lists, err)
               || error_wrap(err, "%s", name);
    }
    if (!text_equal(name, "internet")) {
        error_fill(err, ERROR_INVALID_REQUEST, "There is no field \"%.100s\"", name);
        return error_hint(err, "The fields are internet, allow, deny.");
    }
    rules->offline = json_is_false(value);
    return json_is_boolean(value) || json_is_null(value)
           || error_set(err, ERROR_INVALID_REQUEST, "internet must be true or false");
}

bool rules_parse(json_t *object, json_t *lists, struct rules *rules, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (!parse_field(name, value, lists, rules, err))
            return false;
    }
    if (!rules->offline || rules->allow.count == 0)
        return true;
    error_fill(err, ERROR_INVALID_REQUEST, "With the internet off, nothing can be allowed");
    return error_hint(err, "Leave internet out: an allow list already blocks all that is not on it.");
}

static struct target resolved_target(const struct attempt *attempt)
{
    return (struct target){.port = attempt->target.port, .is_address = true, .address = attempt->address};
}

static enum verdict judge_by(const struct rules *rules, const struct attempt *attempt)
{
    const struct target *target = &attempt->target, *claim = &attempt->claim;
    struct target resolved = resolved_target(attempt);
    if (rules->offline)
        return VERDICT_INTERNET_OFF;
    if (patterns_cover(&rules->deny, PATTERN_ALL, target)
        || (attempt->resolved && patterns_cover(&rules->deny, PATTERN_RANGE, &resolved))
        || (*claim->host && patterns_cover(&rules->deny, PATTERN_NAMES, claim)))
        return VERDICT_DENIED;
    if (!rules->listed || patterns_admit(&rules->allow, PATTERN_RANGE | PATTERN_ANY, target))
        return VERDICT_ALLOWED;
    if (!patterns_admit(&rules->allow, PATTERN_NAMES, target))
        return VERDICT_NOT_ALLOWED;
    /* One address often serves many names, and only this one was allowed. */
    return attempt->disguised || (*claim->host && !text_equal(claim->host, target->host))
               ? VERDICT_NAME_MISMATCH
               : VERDICT_ALLOWED;
}

/* Whoever controls a name can point it anywhere, so a name never opens a metadata address. */
static bool may_reach_address(const struct policy *policy, const struct attempt *attempt)
{
    enum address_kind kind = address_kind(&attempt->address);
    struct target resolved = resolved_target(attempt);
    return (kind == ADDRESS_PUBLIC && !attempt->own_address)
           || patterns_admit(&policy->allow_private, PATTERN_RANGE, &resolved)
           || (kind != ADDRESS_METADATA
               && patterns_admit(&policy->allow_private, PATTERN_NAMES | PATTERN_ANY, &attempt->target));
}

enum verdict rules_judge(const struct policy *policy, const struct rules *rules,
                         const struct attempt *attempt)
{
    enum verdict verdict = judge_by(rules, attempt);
    if (verdict != VERDICT_ALLOWED)
        return verdict;
    verdict = judge_by(&policy->ceiling, attempt);
    if (verdict != VERDICT_ALLOWED)
        return verdict == VERDICT_NAME_MISMATCH ? verdict : VERDICT_ABOVE_CEILING;
    return !attempt->resolved || may_reach_address(policy, attempt) ? VERDICT_ALLOWED
                                                                    : VERDICT_PRIVATE_ADDRESS;
}
