/* Connecting from the host on someone else's behalf. It resolves the name itself, has every address judged,
 * and connects to an address that was: nothing is ever looked up twice. */
#pragma once

#include "egress/settings.h"
#include "http/connection.h"

struct dial {
    const struct egress_settings *settings;
    /* Asked first about the bare target, then about each address, and again and again while connecting. */
    enum verdict (*judge)(void *context, const struct attempt *attempt);
    void *context;
    struct attempt attempt; /* In: its target. Out: the address too, unless a proxy resolved the name. */

    /* Out. If set, the connection leads to this proxy, and takes only HTTP requests with whole addresses. */
    const struct proxy *forwarder;
};

/* Whether a connection to some port of the target could be tried. */
enum verdict dial_look_up(struct dial *dial);
/* On VERDICT_ALLOWED the caller owns the connection and its descriptor. */
enum verdict dial_connect(struct dial *dial, struct http_connection *connection);
