/* What the hub in a sandbox (sandpen_cells/hub.py) answers. It greets each connection, reads one request, a
 * line of JSON, and answers with messages:
 *
 *     u32 payload length | u8 type | payload
 *
 * A paused sandbox keeps the hub that it had, so numbers and layouts never change, and the server goes on
 * speaking every released version. Any process in the sandbox can pose as the hub. */
#pragma once

#include "wire/frame.h"

#define HUB_ADDRESS "sandpen-cells"
#define HUB_VERSION_OLDEST 1
#define HUB_VERSION_NEWEST 1
#define HUB_MAX_PAYLOAD (64 * KIB)
#define HUB_FIRST_ERROR_PART 128

enum hub_type {
    HUB_HELLO = 1,   /* u32 version */
    HUB_DONE = 2,    /* Ends the answer to any request but "run". */
    HUB_REFUSED = 3, /* u8 reason, then text on what it is about. Ends any answer. */
    HUB_CONTEXT = 4, /* string id, string folder, u8 state, u64 cells run */
    HUB_BEGUN = 5,   /* The cell has its turn. */
    HUB_STDOUT = 6,  /* bytes */
    HUB_STDERR = 7,
    HUB_PART = 8,   /* u8 format, or HUB_FIRST_ERROR_PART + an error's part; then bytes to add to that */
    HUB_RESULT = 9, /* u8 whether it is the cell's value. The formats since the last one make a result. */
    HUB_END = 10,   /* u8 endings, u8 exit code, u64 cells run. Ends the answer to "run". */
};

enum hub_ending {
    HUB_TIMED_OUT = 1 << 0,
    HUB_INTERRUPTED = 1 << 1,
    HUB_STATE_LOST = 1 << 2,
    HUB_DIED = 1 << 3, /* The exit code is the kernel's. */
};

struct hub_message {
    uint8_t type;
    struct bytes payload;
};

/* Reads the message that `input` begins with, points into it, and gives its whole size. */
enum frame_status hub_message_parse(struct bytes input, struct hub_message *message, size_t *size);
