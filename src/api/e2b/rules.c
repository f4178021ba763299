/* Network rules. E2B allows whatever is not denied, and lets allowOut make exceptions. Sandpen has an allow
 * list, which `deny` overrules. The two agree when all is denied, or nothing is excepted. */
#include "api/e2b/internal.h"

#define EVERYTHING "0.0.0.0/0"

static bool has_everything(const json_t *hosts)
{
    for (size_t i = 0; i < json_array_size(hosts); i++)
        if (text_equal(json_string_value(json_array_get(hosts, i)) ?: "", EVERYTHING))
            return true;
    return false;
}

json_t *e2b_translate_rules(bool internet, json_t *allow, json_t *deny, struct error *err)
{
    bool denies_all = !internet || has_everything(deny);
    if (json_array_size(allow) == 0)
        return denies_all ? json_pack("{s:b}", "internet", false) : json_pack("{s:O*}", "deny", deny);
    if (!denies_all && json_array_size(deny) > 0) {
        (void)e2b_unsupported(err, "exceptions to a denyOut that does not deny all traffic",
                              "Give only denyOut, or deny " EVERYTHING " and list what is allowed.");
        return NULL;
    }
    return has_everything(allow) ? json_object() : json_pack("{s:O}", "allow", allow);
}

bool e2b_check_network(const json_t *network, struct error *err)
{
    static const struct {
        const char *field, *instead;
    } missing[] = {
        {"rules", "Give the secret its hosts, and send it from a variable: see docs/e2b.md."},
        {"egressProxy", "The server's operator can set egress.proxy."},
        {"dnsServers", "The server resolves names itself."},
        {"httpsPorts", "Serve plain HTTP in the sandbox. Its address is HTTPS all the same."},
    };
    for (size_t i = 0; i < COUNT(missing); i++) {
        const json_t *value = json_object_get(network, missing[i].field);
        AUTO_FREE char *what = memory_format("network.%s", missing[i].field);
        if (json_object_size(value) > 0 || json_array_size(value) > 0 || json_is_string(value))
            return e2b_unsupported(err, what, missing[i].instead);
    }
    return true;
}

json_t *e2b_describe_rules(const json_t *rules)
{
    json_t *allow = json_object_get(rules, "allow");
    if (json_is_false(json_object_get(rules, "internet")))
        return json_pack("{s:[s]}", "denyOut", EVERYTHING);
    if (json_is_array(allow))
        return json_pack("{s:O, s:[s]}", "allowOut", allow, "denyOut", EVERYTHING);
    return json_pack("{s:O}", "denyOut", json_object_get(rules, "deny"));
}
