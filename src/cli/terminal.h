/* The user's terminal, while a sandbox's command has it. */
#pragma once

#include <jansson.h>

/* {"rows", "cols"}, or 24 by 80 if there is no terminal. The caller releases it. */
json_t *terminal_size(void);
/* Passes every key on as it is typed, Ctrl-C included, if standard input is a terminal. */
void terminal_make_raw(void);
/* Undoes that, if it was done. */
void terminal_restore(void);
