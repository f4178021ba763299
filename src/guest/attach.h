/* Joins a stream of the door to a program in the sandbox that listens on an abstract unix socket. Such an
 * address needs no disk, ends with its process, and is not among the ports that previews can reach. */
#pragma once

#include "guest/channel.h"

/* Serves REQUEST_ATTACH, as relay_dispatch serves REQUEST_CONNECT. */
MUST_USE bool attach_dispatch(const struct frame *request, struct channel *channel, struct failure *failure);
