/* The process that keeps one sandbox: it starts it, answers the server about it, and destroys it. It is the
 * first process of a PID namespace around the sandbox, so a sandbox cannot outlive its keeper. */
#pragma once

#include "wire/launch.h"

/* Serves a LAUNCH_START, and returns once nothing of the sandbox is left. Each message on `control` carries
 * the channel of a LAUNCH_ADOPT. SIGTERM ends the sandbox. Takes both descriptors. */
void keeper_run(const struct launch_request *request, int channel, int control);
/* Removes what a sandbox has outside its keeper's namespaces, which is all that a killed keeper leaves. */
void keeper_remove_remains(uint64_t id);
