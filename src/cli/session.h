/* A command in a sandbox, joined to this process's standard input, output and error. */
#pragma once

#include "cli/client.h"

struct session_options {
    bool terminal;
    bool discard_output; /* The result still holds its head and tail. */
};

/* Runs the command that `body` describes, and returns its result, which the caller releases. If the call is
 * interrupted, the server kills the command. */
json_t *session_run(struct client *client, const char *sandbox, json_t *body, struct session_options options,
                    struct error *err);
