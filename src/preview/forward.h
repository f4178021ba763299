/* Passing one request to a server in a sandbox, once whoever sent it has been let in. */
#pragma once

#include "http/server.h"
#include "preview/rewrite.h"
#include "sandbox/sandbox.h"

/* How long a request or a WebSocket may go with nothing sent or taken. */
#define FORWARD_IDLE_MS (3600 * CLOCK_SECOND)

struct forward {
    struct sandbox *sandbox;
    struct rewrite rewrite;
    int cancel;                     /* It is cut when this can be read. -1 for none. */
    const struct http_field *extra; /* for the response, ending with an empty row */
};

/* `request` has been through token_scrub. After a failure, the caller answers unless http_has_responded. */
MUST_USE bool forward_request(const struct forward *forward, struct http_exchange *exchange,
                              struct http_draft *request, struct error *err);
