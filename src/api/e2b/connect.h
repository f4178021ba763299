/* The Connect protocol with its JSON codec. A stream is a row of frames: a byte of flags, a 32-bit length,
 * and a message. The last frame says how the stream ended. */
#pragma once

#include "api/call.h"

#define CONNECT_STREAM_TYPE "application/connect+json"

/* The one message of a request's stream. It points into `body`. */
MUST_USE bool connect_unwrap(struct bytes body, struct bytes *message, struct error *err);
/* The time that the client allows, or 0 for no limit. */
MUST_USE bool connect_read_timeout(const struct call *call, int64_t *milliseconds, struct error *err);

/* Takes over the message. */
MUST_USE bool connect_send(struct call *call, json_t *message, struct error *err);
/* `failure` may be NULL. */
void connect_end(struct call *call, const struct error *failure);
/* Answers a call that is not a stream. */
void connect_refuse(struct call *call, const struct error *failure);
