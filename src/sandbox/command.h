/* Running commands: in the foreground (exec.c) and in the background (process.c). */
#pragma once

#include "sandbox/capture.h"
#include "sandbox/request.h"
#include "store/command_record.h"

#define COMMAND_DEFAULT_TIMEOUT_MS (300 * CLOCK_SECOND)
#define COMMAND_DEFAULT_OUTPUT MIB
#define COMMAND_MAX_OUTPUT (16 * MIB)

struct command_options {
    json_t *source;  /* a script, or a list of arguments */
    const char *cwd; /* This and the next two may be NULL. */
    const char *user;
    json_t *env;
    uint16_t rows; /* 0 for no terminal */
    uint16_t columns;
    int64_t timeout_ms; /* 0 for none */
    bool stdin_open;    /* to process_write; otherwise it ends after `input` */
    bool paced; /* Background only: it waits for those who follow its output, so that they miss none. */

    /* Foreground only. */
    struct bytes input;
    size_t max_output; /* kept for each of stdout and stderr */

    const char *context; /* It is a cell of this context. */
    bool unrecorded;     /* It is the server's own; or a sealed agent's, whose record is sealed. */
};

/* Follows a command. If a callback fails, so does the call that it was given to. */
struct command_listener {
    bool (*started)(void *context, uint64_t id, uint32_t pid, struct error *err);
    bool (*output)(void *context, const struct message_output *output, struct error *err);
    void *context;
};

struct command_result {
    uint64_t id;
    struct command_ending ending;
    bool timed_out;
    struct capture output[2]; /* stdout, stderr */
    struct buffer limit_message;
    json_t *blocked_hosts; /* a list */
    struct buffer blocked_message;
};

#define AUTO_COMMAND_RESULT __attribute__((cleanup(command_result_free))) struct command_result

void command_result_free(struct command_result *result);

/* Runs a command to its end. One that fails or times out is a result; if the call fails, the command is
 * killed. `listener` may be NULL. */
MUST_USE bool command_exec(struct sandbox *sandbox, const struct caller *caller,
                           const struct command_options *options, const struct command_listener *listener,
                           struct command_result *result, const struct patience *patience, struct error *err);

/* The records of the commands that were run here, newest first. They outlive the sandbox. */
MUST_USE bool command_list(struct sandbox *sandbox, bool running_only, struct page *page,
                           struct command_visitor visitor, struct error *err);

/* Starts a command in the background. */
MUST_USE bool process_spawn(struct sandbox *sandbox, const struct caller *caller,
                            const struct command_options *options, uint64_t *id,
                            const struct patience *patience, struct error *err);
/* Gives the command's record once it has ended or patience is over. */
MUST_USE bool process_await(struct sandbox *sandbox, uint64_t id, struct command_visitor visitor,
                            const struct patience *patience, struct error *err);
/* Gives a background command's kept output from `offset`; with `follow`, until it ends. Sets `ended` if it
 * has.
 */
MUST_USE bool process_read(struct sandbox *sandbox, uint64_t id, uint64_t offset, bool follow,
                           const struct command_listener *listener, bool *ended,
                           const struct patience *patience, struct error *err);

/* These three work on foreground commands too. */
MUST_USE bool process_write(struct sandbox *sandbox, uint64_t id, struct source input, bool close,
                            const struct patience *patience, struct error *err);
/* Signalling a command that has ended does nothing. */
MUST_USE bool process_signal(struct sandbox *sandbox, uint64_t id, int signal,
                             const struct patience *patience, struct error *err);
MUST_USE bool process_resize(struct sandbox *sandbox, uint64_t id, uint16_t rows, uint16_t columns,
                             const struct patience *patience, struct error *err);
