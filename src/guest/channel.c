#include "guest/channel.h"

#include "base/clock.h"
#include "base/socket.h"

void channel_close(struct channel *channel)
{
    fd_close(&channel->fd);
    buffer_free(&channel->queue);
}

void channel_put(struct channel *channel, uint8_t type, struct bytes payload)
{
    frame_put(&channel->queue, 0, type, payload);
}

void channel_put_started(struct channel *channel, pid_t pid)
{
    AUTO_BUFFER payload = {0};
    buffer_put_u32(&payload, (uint32_t)pid);
    channel_put(channel, MESSAGE_STARTED, buffer_bytes(&payload));
}

void channel_put_output(struct channel *channel, const struct message_output *output)
{
    AUTO_BUFFER payload = {0};
    message_put_output(&payload, output);
    channel_put(channel, MESSAGE_OUTPUT, buffer_bytes(&payload));
}

void channel_put_exit(struct channel *channel, const struct message_exit *ending)
{
    AUTO_BUFFER payload = {0};
    message_put_exit(&payload, ending);
    channel_put(channel, MESSAGE_EXIT, buffer_bytes(&payload));
}

void channel_put_last(struct channel *channel, const struct failure *failure)
{
    AUTO_BUFFER payload = {0};
    if (failure)
        message_put_error(&payload, &(struct message_error){(uint32_t)failure->number, failure->text});
    channel_put(channel, failure ? MESSAGE_ERROR : MESSAGE_DONE, buffer_bytes(&payload));
}

bool channel_flush(struct channel *channel, int64_t deadline)
{
    struct frame frame;
    while (frame_parse(buffer_bytes(&channel->queue), &frame) == FRAME_WHOLE) {
        struct bytes packet = {channel->queue.data, frame_size(&frame)};
        if (!socket_send(channel->fd, packet, NULL, 0, deadline)) {
            if (errno == ETIMEDOUT)
                return true;
            buffer_free(&channel->queue);
            return false;
        }
        buffer_drop(&channel->queue, packet.length);
    }
    return true;
}

bool channel_receive(struct channel *channel, struct buffer *storage, struct frame *message, int64_t deadline)
{
    if (!socket_receive(channel->fd, storage, FRAME_MAX_SIZE, NULL, deadline))
        return false;
    errno = EPROTO;
    return frame_parse(buffer_bytes(storage), message) == FRAME_WHOLE;
}

static bool abandoned(struct failure *failure)
{
    return failure_set(failure, ECANCELED, "the stream");
}

bool channel_send(struct channel *channel, uint8_t type, struct bytes payload, struct failure *failure)
{
    channel_put(channel, type, payload);
    return channel_flush(channel, CLOCK_NEVER) || abandoned(failure);
}

bool channel_await(struct channel *channel, struct buffer *storage, struct frame *message,
                   struct failure *failure)
{
    return channel_receive(channel, storage, message, CLOCK_NEVER) || abandoned(failure);
}
