/* Starting a conversation through a door that may hold the remains of the last one.
 *
 * A server that died may have left half a frame in either direction. The next one first sends a frame's worth
 * of zeros. They complete any half frame with a wrong trailer, so the guest never acts on it, and hunts for
 * the greeting instead. The host in turn discards everything up to the answer that repeats its random nonce.
 */
#pragma once

#include "wire/frame.h"

/* Host. `fresh` leaves the zeros out, for a door that nothing has been written to. */
void handshake_put_hello(struct buffer *out, uint64_t nonce, bool fresh);
/* Host. Drops input up to and including the answer to `nonce`. False if that has not come yet. */
MUST_USE bool handshake_find_welcome(struct buffer *input, uint64_t nonce, uint32_t *version);

/* Guest. Drops input up to and including a greeting, and appends the answer to `out`. False if none has come
 * yet. A guest is in this state at its start, after an invalid frame, and at a frame of type FRAME_HELLO. */
MUST_USE bool handshake_answer_hello(struct buffer *input, struct buffer *out);
