/* The model proxy. A box says only what the model is to read. Which model answers, at which address, with
 * which key, tools and limits, is the host's to say. */
#pragma once

#include "agents/turn.h"

/* `call` has `system` and `messages`. Gives the reply as a new message, which is in the history by then. The
 * call is held to the agent's budgets and is audited, whatever becomes of it. */
json_t *model_call(struct turn *turn, const json_t *call, struct error *err);
/* Fails, with a hint, if the agent has no key. */
MUST_USE bool model_is_ready(struct agents *all, const struct agent *agent, struct error *err);
