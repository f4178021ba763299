/* Idempotency-Key: a write that is sent again gets its first answer, and is not done twice. */
#pragma once

#include "api/call.h"

/* Runs the route, unless the request has a key that was seen before. `body` is empty for a raw one. */
MUST_USE bool once_handle(struct call *call, const struct route *route, const struct http_request *request,
                          struct bytes body, struct error *err);
