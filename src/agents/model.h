/* The model proxy. A box asks in the neutral format and is answered in it: which model answers, at which
 * address and with which key is the host's to say. docs/models.md describes it. */
#pragma once

#include <jansson.h>

#include "base/config.h"

struct turn;

/* What the operator has set for providers and search, and the recent calls of each agent. A server has one,
 * which any thread may use. */
struct models;

/* Reads `[models]` and `[search]`, and takes the keys out of the environment. So call it before any thread
 * or child starts. */
struct models *models_open(struct config *config, struct error *err);
void models_close(struct models *models);
DEFINE_AUTO(models, models_close)

/* `request` is {"system": TEXT, "messages": [MESSAGE], "tools": [OFFER]}, and is checked here. Any other field
 * is ignored. `*reply` becomes a new message: {"role": "assistant", "content": TEXT, "tool_calls": [CALL]},
 * whose list may be empty. The call is held to the agent's budgets, retried as its provider asks, and
 * audited, whatever becomes of it. */
MUST_USE bool model_call(struct turn *turn, json_t *request, json_t **reply, struct error *err);
