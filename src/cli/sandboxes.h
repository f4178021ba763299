/* What several commands do with sandboxes. */
#pragma once

#include "cli/client.h"
#include "cli/command.h"

#define SANDBOXES_PATH "/v1/sandboxes"

/* The options that describe a new sandbox. */
extern const struct cli_option sandboxes_options[];

/* The path of a sandbox, given its id or name, followed by `rest`. The caller frees it. */
char *sandboxes_path(const char *sandbox, const char *rest);
/* Adds the options above to `body` and creates the sandbox, first building its image if need be. Only the
 * build can be interrupted, so a sandbox is never made without the caller learning of it. */
json_t *sandboxes_create(struct client *client, const struct cli_call *call, json_t *body, struct error *err);
/* Works even after an interruption. Both return the sandbox's record, which the caller releases. */
json_t *sandboxes_stop(struct client *client, const char *sandbox, struct error *err);
