/* The door's framing, for both ends. docs/door.md describes the protocol.
 *
 *     u32 payload length | u32 stream | u8 type | payload | u8 FRAME_TRAILER
 *
 * Stream 0 carries the handshake. The host numbers the streams that it opens with rising odd numbers; the
 * guest's have even numbers. */
#pragma once

#include "base/buffer.h"

#define DOOR_VERSION_OLDEST 1
#define DOOR_VERSION_NEWEST 1

/* Where sandpen-init finds the door when it is a pair of pipes. */
#define DOOR_GUEST_INPUT_FD 3
#define DOOR_GUEST_OUTPUT_FD 4

#define FRAME_MAX_PAYLOAD (64 * KIB)
#define FRAME_OVERHEAD ((size_t)10)
#define FRAME_MAX_SIZE (FRAME_MAX_PAYLOAD + FRAME_OVERHEAD)
#define FRAME_TRAILER 0xa5

/* Each direction of a stream starts with this much credit, and each message takes frame_cost of it. */
#define DOOR_WINDOW (256 * KIB)
/* A receiver gives credit back once this much has been consumed. */
#define DOOR_CREDIT_BATCH (DOOR_WINDOW / 4)
#define DOOR_MAX_STREAMS 512
/* Of those, how many a guest opens. The rest stay free for the host. */
#define DOOR_MAX_GUEST_STREAMS 384

enum frame_type {
    FRAME_HELLO = 1,   /* host: magic, nonce, oldest and newest version. Ends every open stream. */
    FRAME_WELCOME = 2, /* guest: magic, the same nonce, the version chosen (0: none in common) */
    FRAME_RESYNC = 3,  /* guest: it has lost its place and waits for a new FRAME_HELLO */
    FRAME_CREDIT = 4,  /* u32: the sender may send this much more */
    FRAME_CLOSE = 5,   /* The stream is over in both directions. It needs no answer. */
    /* This and above are the messages of message.h, and take credit. */
    FRAME_FIRST_MESSAGE = 16,
};

struct frame {
    uint32_t stream;
    uint8_t type;
    struct bytes payload;
};

enum frame_status {
    FRAME_WHOLE,
    FRAME_PARTIAL,
    FRAME_INVALID,
};

/* Even an empty message takes credit, so a window bounds the number queued as well as their bytes. */
static inline size_t frame_cost(size_t payload_length)
{
    return payload_length + 64;
}

void frame_put(struct buffer *out, uint32_t stream, uint8_t type, struct bytes payload);
void frame_put_credit(struct buffer *out, uint32_t stream, size_t amount);
/* Adds a FRAME_CREDIT's amount to `credit`. False if it is malformed or would pass the window. */
MUST_USE bool frame_apply_credit(const struct frame *frame, size_t *credit);

/* Reads the frame that `input` begins with, and points into it. The caller then drops frame_size bytes. */
enum frame_status frame_parse(struct bytes input, struct frame *frame);
size_t frame_size(const struct frame *frame);
