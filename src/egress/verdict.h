/* What became of a look-up or a connection. */
#pragma once

enum verdict {
    VERDICT_ALLOWED,
    VERDICT_INTERNET_OFF,
    VERDICT_UNTRUSTED,
    VERDICT_NOT_ALLOWED,
    VERDICT_DENIED,
    VERDICT_ABOVE_CEILING,
    VERDICT_PRIVATE_ADDRESS,
    VERDICT_NAME_MISMATCH,
    VERDICT_TOO_MANY,
    VERDICT_BAD_CERTIFICATE,
    VERDICT_SECRET_CHANGED,
    VERDICT_INTERRUPTED,
    VERDICT_PROXY_REFUSED,
    VERDICT_PROXY_NEEDS_NAME,
    VERDICT_NO_SUCH_HOST,
    VERDICT_UNREACHABLE,
    VERDICT_COUNT,
};

/* The stable name that clients see. */
const char *verdict_name(enum verdict verdict);
/* Why Sandpen stood in the way, for a command's result. NULL where it did not. */
const char *verdict_reason(enum verdict verdict);
