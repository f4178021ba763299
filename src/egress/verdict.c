#include "egress/verdict.h"

static const struct {
    const char *name;
    const char *reason;
} verdicts[VERDICT_COUNT] = {
    [VERDICT_ALLOWED] = {"allowed"},
    [VERDICT_INTERNET_OFF] = {"internet_off", "this sandbox's internet is off"},
    [VERDICT_UNTRUSTED] = {"untrusted", "outside text has reached this sandbox, so it is offline until an "
                                        "approver trusts it"},
    [VERDICT_NOT_ALLOWED] = {"not_allowed", "it is not on this sandbox's allow list"},
    [VERDICT_DENIED] = {"denied", "it is on this sandbox's deny list"},
    [VERDICT_ABOVE_CEILING] = {"above_ceiling", "the server's operator does not allow it"},
    [VERDICT_PRIVATE_ADDRESS] = {"private_address", "its address is private or the host's own, which only "
                                                    "the operator's egress.allow_private can open"},
    [VERDICT_NAME_MISMATCH] = {"name_mismatch", "its TLS server name or Host header did not name that host"},
    [VERDICT_TOO_MANY] = {"too_many", "there were too many connections at once"},
    [VERDICT_BAD_CERTIFICATE] = {"bad_certificate", "it has a secret, and its TLS could not be verified"},
    [VERDICT_SECRET_CHANGED] = {"secret_changed"},
    [VERDICT_PROXY_REFUSED] = {"proxy_refused", "the host's proxy refused it; a proxy that only takes names "
                                                "needs the operator's egress.proxy_resolves"},
    [VERDICT_PROXY_NEEDS_NAME] = {"proxy_needs_name",
                                  "the host cannot resolve it, and leaves that to its proxy only with the "
                                  "operator's egress.proxy_resolves"},
    [VERDICT_INTERRUPTED] = {"interrupted"},
    [VERDICT_NO_SUCH_HOST] = {"no_such_host"},
    [VERDICT_UNREACHABLE] = {"unreachable"},
};

const char *verdict_name(enum verdict verdict)
{
    return verdicts[verdict].name;
}

const char *verdict_reason(enum verdict verdict)
{
    return verdicts[verdict].reason;
}
