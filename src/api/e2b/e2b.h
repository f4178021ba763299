/* The API that E2B's SDKs speak, as docs/e2b.md describes it. Its routes only translate. */
#pragma once

#include "api/api.h"

/* False, with nothing done, if the request is not in this dialect. */
bool e2b_handle(struct api *api, struct http_exchange *exchange, const struct http_request *request);

/* The folder watches that clients poll. */
struct e2b_watchers *e2b_watchers_new(void);
/* Once no request is under way. */
void e2b_watchers_free(struct e2b_watchers *all);
DEFINE_AUTO(e2b_watchers, e2b_watchers_free)
