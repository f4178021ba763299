/* What is stored about a command. Its source is recorded before it runs. */
#pragma once

#include "base/id.h"
#include "store/store.h"

/* How a command ended. The names are those of sandbox/outcome.h. */
struct command_ending {
    int exit_code;       /* -1 if it was never learnt */
    int64_t duration_ms; /* likewise */
    char outcome[16];
    char limit[16]; /* "" for none */
};

/* Strings belong to whoever filled the record in, and are "" when absent. */
struct command_record {
    uint64_t id;
    uint64_t sandbox_id;
    const char *key_id;
    json_t *source;
    const char *cwd;
    const char *user;
    const char *context; /* only for a cell */
    bool background;
    bool pty;
    uint32_t pid; /* 0 until it has started */
    bool running;
    int64_t started_at;
    struct command_ending ending;
};

/* `visit` borrows the record, and must not wait. */
struct command_visitor {
    void (*visit)(const struct command_record *record, void *context);
    void *context;
};

MUST_USE bool store_add_command(struct store *store, const struct command_record *record, struct error *err);
MUST_USE bool store_set_command_pid(struct store *store, uint64_t sandbox_id, uint64_t id, uint32_t pid,
                                    struct error *err);
MUST_USE bool store_end_command(struct store *store, uint64_t sandbox_id, uint64_t id,
                                const struct command_ending *ending, struct error *err);
/* Ends the records of a sandbox's running commands as failed, the background ones only if asked. */
MUST_USE bool store_abandon_commands(struct store *store, uint64_t sandbox_id, bool background_too,
                                     struct error *err);

/* ERROR_NOT_FOUND if the sandbox has no such command. */
MUST_USE bool store_find_command(struct store *store, uint64_t sandbox_id, uint64_t id,
                                 struct command_visitor visitor, struct error *err);
/* `running_only` leaves cells out too. A page of long sources may be short although more follow. */
MUST_USE bool store_list_commands(struct store *store, uint64_t sandbox_id, bool running_only,
                                  struct page *page, struct command_visitor visitor, struct error *err);
