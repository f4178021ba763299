/* What the routes for keys and for logins share. */
#pragma once

#include "account/key.h"
#include "api/call.h"

/* Reads the body's fields into `options`. `name` and `e2b` say whether the route takes those; `e2b` may be
 * NULL. */
MUST_USE bool key_routes_read(struct call *call, bool name, bool *e2b, struct key_options *options,
                              struct error *err);
/* With what it has spent today, or NULL. `secret` may be NULL. */
json_t *key_routes_describe(struct call *call, const struct key_record *record,
                            const struct credential *secret, struct error *err);
