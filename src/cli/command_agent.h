/* What the files of `sandpen agent` share. */
#pragma once

#include "cli/verbs.h"

#define AGENTS_PATH "/v1/agents"

/* The options that say which model an agent has, and which hosts. */
extern const struct cli_option agent_model_options[];
extern const struct cli_option agent_host_options[];
extern const struct cli_option agent_import_options[];

/* What the agent would be, with its warnings. Nothing is stored. */
json_t *agent_command_try(struct client *client, const json_t *definition, struct error *err);
/* Writes to standard error what it will be able to do. */
MUST_USE bool agent_command_preview(const json_t *agent, struct error *err);
void agent_command_warn(const json_t *agent);

MUST_USE bool agent_command_import(struct cli_call *call, struct client *client, struct error *err);
MUST_USE bool agent_command_skill(struct cli_call *call, struct client *client, struct error *err);
