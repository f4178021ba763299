/* The requests about files. Each is served by a worker of its own that has only the requested user's rights,
 * so the kernel does the permission checks, and slow work holds up nobody else. */
#pragma once

#include "guest/channel.h"

bool files_serves(uint8_t request_type);
/* On success a worker has the request. The caller closes its own copy of the channel. */
MUST_USE bool files_dispatch(const struct frame *request, struct channel *channel, struct failure *failure);
