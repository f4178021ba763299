/* Asking the user. Questions go to standard error, and Ctrl-C makes the wait fail. */
#pragma once

#include "cli/command.h"

/* The --yes option. */
extern const struct cli_option prompt_options[];

/* Replaces `line` with the next of standard input, without its end. `*ended` if there was none. */
MUST_USE bool prompt_read_line(struct buffer *line, size_t limit, bool *ended, struct error *err);
/* Appends all of standard input. */
MUST_USE bool prompt_read_all(struct buffer *text, size_t limit, struct error *err);
/* Fails unless someone at a terminal answers yes. */
MUST_USE bool prompt_confirm(const char *question, struct error *err);
