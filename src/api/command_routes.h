/* What the routes of cells share with those of commands. */
#pragma once

#include "sandbox/command.h"

json_t *api_describe_result(const struct command_result *result);
/* A listener's `output`, with a struct call as its context. */
MUST_USE bool api_send_output(void *call, const struct message_output *output, struct error *err);
