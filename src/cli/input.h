/* Passing standard input, and changes of the terminal's size, to a running command. */
#pragma once

#include "cli/helper.h"

struct input {
    const char *process; /* its path in the API */
    bool forward;        /* Its stdin is open. */
    int resizes;         /* a signalfd for SIGWINCH, or -1 */

    /* Valid once the helper has stopped. */
    bool failed;
    struct error failure;
};

/* Whether standard input can ever give anything. */
bool input_exists(void);
/* The job, for a struct input. If input is lost, it kills the command, which might otherwise take a part for
 * the whole. */
helper_job input_forward;
