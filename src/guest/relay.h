/* Joins sockets in the sandbox to streams of the door, as wire/message.h describes a relay. All the relays of
 * a process run in its one poll loop and never wait, so a connection needs no process of its own. */
#pragma once

#include <poll.h>

#include "guest/channel.h"

#define RELAY_CAPACITY DOOR_MAX_STREAMS
#define RELAY_MAX_POLLS (2 * RELAY_CAPACITY)

/* Serves REQUEST_CONNECT. On success it has taken over the channel, and leaves an empty one. */
MUST_USE bool relay_dispatch(const struct frame *request, struct channel *channel, struct failure *failure);
/* Takes over a connected socket, even on failure. On success it has taken over the channel likewise. If the
 * stream ends before both directions have, the socket is reset. */
MUST_USE bool relay_adopt(struct channel *channel, int socket, struct failure *failure);

/* Fills in at most RELAY_MAX_POLLS entries and returns how many. After the poll they go to relay_take_events.
 * Relays may be added in between. */
size_t relay_prepare_polls(struct pollfd *polls);
void relay_take_events(const struct pollfd *polls);
