/* What is kept of a background command: its latest output and how it ended. PID 1 maps it and shares it with
 * the command's supervisor, which alone writes to it while it lives. So an ended command needs no process. */
#pragma once

#include "wire/message.h"

#define RECORD_SIZE MIB

struct record {
    bool started;
    bool ended;
    struct message_exit ending;
    uint64_t total;                     /* bytes ever appended */
    uint8_t is_stderr[RECORD_SIZE / 8]; /* a bit for each byte of the ring */
    uint8_t ring[RECORD_SIZE];
};

/* Pages take memory only once they are used. NULL with errno. */
struct record *record_new(void);
void record_free(struct record *record);
/* Whether children forked from now on get the record, and so keep its memory in use. At first they do. */
void record_share(struct record *record, bool shared);

void record_append(struct record *record, uint8_t channel, struct bytes data);
/* The piece of one channel's output at `offset`, or else the oldest kept. It fits a message, and points into
 * the record. False if nothing has been written there yet. */
MUST_USE bool record_read(const struct record *record, uint64_t offset, struct message_output *output);
