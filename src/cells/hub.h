/* One request to the hub, the process in a sandbox that holds its contexts. */
#pragma once

#include "cells/message.h"
#include "sandbox/request.h"

struct hub;

/* Sends `request`, which it takes over, first starting the hub if the sandbox has none. */
struct hub *hub_ask(struct sandbox *sandbox, const struct caller *caller, json_t *request,
                    const struct patience *patience, struct error *err);
/* Closing before the answer's end withdraws the request, and interrupts its cell. */
void hub_close(struct hub *hub);
DEFINE_AUTO(hub, hub_close)

/* The next message, valid until the next call. Its type is 0 if the hub has gone. A refusal becomes `err`. */
MUST_USE bool hub_next(struct hub *hub, struct hub_message *message, const struct patience *patience,
                       struct error *err);
