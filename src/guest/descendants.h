/* Everything that a command started. Its supervisor is a subreaper, so a process stays below it however it
 * detaches. Nothing here needs a new process. */
#pragma once

#include "guest/failure.h"

/* Fails on a kernel that cannot list a process's children, where a kill would miss some. */
MUST_USE bool descendants_adopt(struct failure *failure);
/* Sends SIGKILL to all that it finds. A process that changes parent meanwhile can be missed, so the caller
 * repeats it until it has no child left. Every child must be in another session than the caller. */
void descendants_kill(void);
/* Whether a child of the caller is in this process group. */
bool descendants_include_group(pid_t group);
/* Whether a descendant of the caller is running, or waiting for a CPU or a disk. */
bool descendants_are_busy(void);
/* How many places in the process table the descendants of any process take, roughly. */
size_t descendants_count_threads(pid_t pid);
