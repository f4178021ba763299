/* Asking a provider for one reply, and again when it says that this may help. */
#pragma once

#include "agents/dialect.h"

/* `reply` may hold a part after a failure. `attempts` counts the requests that were made. */
MUST_USE bool upstream_ask(struct turn *turn, const struct provider *provider,
                           const struct model_request *request, struct model_reply *reply, int *attempts,
                           struct error *err);
