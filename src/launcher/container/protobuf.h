/* As much of Protocol Buffers' encoding as CRIU's requests and answers need: numbers, and bytes. */
#pragma once

#include "base/buffer.h"

void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value);
/* A string, or a message. */
void protobuf_put_bytes(struct buffer *out, unsigned field, struct bytes value);

/* A field that is absent, or comes after a malformed one, is zero or empty. */
uint64_t protobuf_number(struct bytes message, unsigned field);
struct bytes protobuf_bytes(struct bytes message, unsigned field);
