/* What `image` and `volume` share: a first operand that says what to do. */
#pragma once

#include "cli/client.h"
#include "cli/output.h"

/* A table of these ends with an empty row. */
struct storage_verb {
    const char *name;
    size_t min_operands; /* after the verb */
    size_t max_operands;
    const char *options; /* those that it takes besides --json, each with a space on both sides */
    bool (*run)(struct client *client, struct cli_call *call, struct error *err);
};

MUST_USE bool storage_run_verb(struct cli_call *call, const struct storage_verb *verbs, struct error *err);
/* Prints a table, or JSON. Takes over `rows`, which is NULL after a failure. */
MUST_USE bool storage_print(const struct cli_call *call, const struct output_column *columns, json_t *rows,
                            struct error *err);
/* Removes each that the operands name, below `route`. One that cannot be removed does not keep the others. */
MUST_USE bool storage_remove_each(struct client *client, struct cli_call *call, const char *route,
                                  struct error *err);
