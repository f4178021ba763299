/* PID 1's list of commands. It starts a supervisor for each, and passes later requests about a command to
 * that supervisor, which takes no new process: a kill works even when the sandbox can start no more. */
#pragma once

#include <poll.h>

#include "guest/channel.h"

#define REGISTRY_MAX_RUNNING 256
/* How many ended commands are remembered of each kind: those run in the background, for their output, and
 * foreground ones that left processes behind, so that a kill can reach those. */
#define REGISTRY_MAX_ENDED 32
#define REGISTRY_CAPACITY (REGISTRY_MAX_RUNNING + 2 * REGISTRY_MAX_ENDED)

bool registry_serves(uint8_t request_type);
/* On success the request is being served, or its whole answer is queued. The caller closes the channel. */
MUST_USE bool registry_dispatch(const struct frame *request, struct channel *channel,
                                struct failure *failure);

/* The id of an ended command whose leftovers are most of the sandbox's processes, or 0. It walks /proc. */
uint64_t registry_find_runaway(void);

/* Fills in at most REGISTRY_CAPACITY entries and returns how many. After the poll, and before the next
 * registry_dispatch, they go to registry_take_events. */
size_t registry_prepare_polls(struct pollfd *polls);
void registry_take_events(const struct pollfd *polls);
