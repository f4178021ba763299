/* Starting a command's first process: its user, folder, variables, and pipes or terminal. */
#pragma once

#include "guest/failure.h"

/* The descriptors are the caller's, and -1 where there is none. */
struct child {
    pid_t pid;      /* It leads a new session. */
    int input;      /* non-blocking */
    int outputs[2]; /* non-blocking: stdout or the terminal, and stderr */
    int terminal;   /* The child's side. While it is open, the output has no end of file. */
};

/* Lifts the caller's own limit on descriptors. Commands still get the one that it had. */
void spawn_raise_own_limits(void);

/* A program that cannot be found or run is no failure: the child says why and exits with 127 or 126. */
MUST_USE bool spawn_child(const struct command *command, bool with_input, struct child *child,
                          struct failure *failure);
