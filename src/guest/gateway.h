/* Where the sandbox's redirected connections and DNS queries arrive (wire/outbound.h). Each becomes a request
 * to the host. It runs in the router's poll loop, and never waits. */
#pragma once

#include <poll.h>

#include "guest/channel.h"

#define GATEWAY_MAX_LOOKUPS 128
#define GATEWAY_MAX_POLLS (4 + GATEWAY_MAX_LOOKUPS)

/* Opens a stream to the host, and gives its channel's descriptor or -1. The first message is the request. */
struct gateway_door {
    int (*open)(void *context);
    void *context;
};

/* A sandbox in which this fails has no network, and is otherwise usable. */
void gateway_listen(void);
/* Fills in at most GATEWAY_MAX_POLLS entries and returns how many. Until the host has `greeted` the guest,
 * whatever arrives waits. */
size_t gateway_prepare_polls(struct pollfd *polls, bool greeted);
void gateway_take_events(const struct pollfd *polls, struct gateway_door door);
