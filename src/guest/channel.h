/* One end of a stream inside the sandbox: a SOCK_SEQPACKET socket between the router and whoever serves the
 * stream. Each packet is one frame. A full socket is the back-pressure, and closing it ends the stream. */
#pragma once

#include "guest/failure.h"

/* The deadline of those who may not wait. */
#define CHANNEL_NO_WAIT 0

struct channel {
    int fd;
    struct buffer queue; /* frames not yet sent */
};

/* Drops whatever is still queued. */
void channel_close(struct channel *channel);

void channel_put(struct channel *channel, uint8_t type, struct bytes payload);
void channel_put_started(struct channel *channel, pid_t pid);
void channel_put_output(struct channel *channel, const struct message_output *output);
void channel_put_exit(struct channel *channel, const struct message_exit *ending);
/* The last message: MESSAGE_ERROR, or MESSAGE_DONE for NULL. */
void channel_put_last(struct channel *channel, const struct failure *failure);

/* Sends what it can of the queue by the deadline. False, with the queue dropped, if the other end has gone.
 */
bool channel_flush(struct channel *channel, int64_t deadline);
/* The next message, which points into `storage`. Fails with ETIMEDOUT at the deadline; any other failure
 * means that the other end has gone. */
MUST_USE bool channel_receive(struct channel *channel, struct buffer *storage, struct frame *message,
                              int64_t deadline);

/* For a worker with nothing else to do: these wait, and fail once the host has closed the stream. */
MUST_USE bool channel_send(struct channel *channel, uint8_t type, struct bytes payload,
                           struct failure *failure);
MUST_USE bool channel_await(struct channel *channel, struct buffer *storage, struct frame *message,
                            struct failure *failure);
