/* Commands whose first operand says what to do, and the calls that they have in common. */
#pragma once

#include "cli/client.h"
#include "cli/output.h"

/* A table of these ends with an empty row. */
struct verb {
    const char *name; /* `list` also means ls, and `delete` rm */
    const char *operands;
    size_t min_operands; /* after the name, like the next */
    size_t max_operands;
    bool (*run)(struct cli_call *call, struct client *client, struct error *err);
    const struct cli_option *options[CLI_MAX_TABLES]; /* those that it takes, besides --json */
};

MUST_USE bool verbs_run(const struct verb *verbs, struct cli_call *call, struct error *err);

/* `collection`, `name` as one segment, then `rest`. The caller frees it. */
char *verbs_path(const char *collection, const char *name, const char *rest);
/* The server's answer about one item, or with no `name` about the collection, which the caller releases. */
json_t *verbs_ask(struct client *client, const char *method, const char *collection, const char *name,
                  const json_t *body, struct error *err);
/* Prints a list, as a table or as JSON. */
MUST_USE bool verbs_list(const struct cli_call *call, struct client *client, const char *path,
                         const struct output_column *columns, struct error *err);
/* Deletes each item that is named after the verb. */
MUST_USE bool verbs_remove(const struct cli_call *call, struct client *client, const char *collection,
                           struct error *err);
/* Prints an item's id, or with --json all of it. */
MUST_USE bool verbs_print_id(const struct cli_call *call, const json_t *item, struct error *err);
