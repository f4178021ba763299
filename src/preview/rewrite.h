/* What changes in the heads that pass between a viewer and a server in a sandbox. These do no I/O. */
#pragma once

#include "http/draft.h"

struct rewrite {
    const char *origin; /* as the viewer has it: https://HOST[:PORT] */
    uint16_t port;      /* in the sandbox */
    /* Otherwise the request looks as if a browser inside the sandbox had made it, to http://localhost:PORT,
     * which is all that many development servers accept. */
    bool keep_host;
    const char *host; /* If not NULL, it stands in for localhost:PORT. */
};

void rewrite_request(const struct rewrite *rewrite, struct http_draft *request);
/* Points redirects at the viewer's origin, and removes what would reach beyond that origin. */
void rewrite_response(const struct rewrite *rewrite, struct http_draft *response);
/* For an untrusted sandbox, after rewrite_response: lets the page load nothing from elsewhere. */
void rewrite_confine(const struct rewrite *rewrite, struct http_draft *response);
