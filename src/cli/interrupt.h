/* Ctrl-C and its kin, turned into an error so that a command tidies up on its way out. */
#pragma once

#include "base/error.h"

/* From now on SIGINT, SIGTERM and SIGHUP are noted, and SIGPIPE is ignored. The same signal a second time
 * ends the process at once. Gives a descriptor that is readable once one has come, or -1. */
int interrupt_catch(struct error *err);
/* Acts as if the signal had come. */
void interrupt_note(int number);
/* Fails if a signal has come. */
MUST_USE bool interrupt_check(struct error *err);
/* If a signal has come, dies of it, so that the calling shell knows. */
void interrupt_finish(void);
