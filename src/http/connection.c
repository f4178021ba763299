#include "http/connection.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"

#define RECEIVE_SIZE (128 * KIB - 256)
#define LINGER_SILENCE (2 * CLOCK_SECOND)
#define LINGER_TOTAL (10 * CLOCK_SECOND)
/* Work that never has to wait looks for a cancellation this often. */
#define ROUNDS_PER_LOOK 16

static ssize_t note_blocked(struct http_connection *connection, short events, ssize_t result)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) {
        connection->awaited = (short)(connection->awaited | events);
        errno = EAGAIN;
    }
    return result;
}

ssize_t http_layer_read(struct http_layer *layer, struct http_connection *connection, void *data, size_t room)
{
    if (layer)
        return layer->read(layer, connection, data, room);
    return note_blocked(connection, POLLIN, recv(connection->fd, data, room, MSG_DONTWAIT));
}

ssize_t http_layer_write(struct http_layer *layer, struct http_connection *connection, struct bytes bytes)
{
    if (layer)
        return layer->write(layer, connection, bytes);
    return note_blocked(connection, POLLOUT,
                        send(connection->fd, bytes.data, bytes.length, MSG_NOSIGNAL | MSG_DONTWAIT));
}

int http_layer_end(struct http_layer *layer, struct http_connection *connection)
{
    return layer ? layer->end(layer, connection) : shutdown(connection->fd, SHUT_WR);
}

void http_connection_clear(struct http_connection *connection)
{
    struct http_layer *layer = TAKE(connection->layer);
    if (layer)
        layer->free(layer);
    buffer_free(&connection->input);
}

static enum http_progress stalled(void)
{
    return errno == EAGAIN ? HTTP_BLOCKED : HTTP_BROKEN;
}

enum http_progress http_connection_try_receive(struct http_connection *connection)
{
    uint8_t *room = buffer_reserve(&connection->input, RECEIVE_SIZE);
    ssize_t count = http_layer_read(connection->layer, connection, room, RECEIVE_SIZE);
    buffer_commit(&connection->input, (size_t)MAX(count, 0));
    if (count < 0)
        return stalled();
    return count > 0 ? HTTP_MOVED : HTTP_ENDED;
}

enum http_progress http_connection_try_send(struct http_connection *connection, struct buffer *output)
{
    ssize_t count = http_layer_write(connection->layer, connection, buffer_bytes(output));
    if (count < 0)
        return stalled();
    buffer_drop(output, (size_t)count);
    return HTTP_MOVED;
}

enum http_progress http_connection_try_end(struct http_connection *connection)
{
    return http_layer_end(connection->layer, connection) == 0 ? HTTP_MOVED : stalled();
}

static struct pollfd prepare_poll(struct http_connection *connection)
{
    struct pollfd entry = {connection->fd, (short)(connection->signalled ? POLLIN : connection->awaited)};
    connection->awaited = 0;
    return entry;
}

/* The signal is taken before the calls are made again, so that none is missed. */
static void take_signal(const struct http_connection *connection, const struct pollfd *entry)
{
    eventfd_t count;
    if (connection->signalled && entry->revents)
        eventfd_read(connection->fd, &count);
}

bool http_connection_wait(struct http_connection *connection, int64_t deadline)
{
    struct pollfd entry = prepare_poll(connection);
    bool ready = io_poll(&entry, 1, deadline) > 0;
    take_signal(connection, &entry);
    return ready;
}

/* A socket that nothing is awaited of and that has hung up in good order may still hold bytes to read. */
static bool poll_pair(struct pollfd fds[3], int64_t deadline)
{
    while (io_poll(fds, 3, deadline) > 0) {
        bool news = fds[2].revents;
        for (size_t i = 0; i < 2; i++) {
            if (fds[i].events == 0 && fds[i].revents == POLLHUP)
                fds[i] = (struct pollfd){.fd = -1};
            news = news || fds[i].revents;
        }
        if (news)
            return true;
    }
    return false;
}

bool http_connection_pace(struct http_connection *const pair[2], struct http_pace *pace, bool moved,
                          struct error *err)
{
    if (moved || pace->moved_at == 0)
        pace->moved_at = clock_now();
    if (moved)
        return ++pace->rounds % ROUNDS_PER_LOOK != 0 || !io_wait(pace->cancel, POLLIN, 0)
               || error_set(err, ERROR_DISCONNECTED, "The connection was cut");

    struct pollfd fds[] = {prepare_poll(pair[0]), prepare_poll(pair[1]), {pace->cancel, POLLIN}};
    int64_t deadline = pace->idle_ms == CLOCK_NEVER ? CLOCK_NEVER : pace->moved_at + pace->idle_ms;
    if (clock_now() >= deadline || !poll_pair(fds, deadline))
        return error_set(err, ERROR_TIMEOUT, "Nothing was sent or taken for %d seconds",
                         (int)(pace->idle_ms / CLOCK_SECOND));
    if (fds[2].revents)
        return error_set(err, ERROR_DISCONNECTED, "The connection was cut");
    for (size_t i = 0; i < 2; i++) {
        take_signal(pair[i], &fds[i]);
        if (fds[i].events == 0 && fds[i].revents)
            return error_set(err, ERROR_DISCONNECTED, "The connection was reset");
    }
    return true;
}

bool http_connection_receive(struct http_connection *connection, int64_t deadline, struct error *err)
{
    enum http_progress progress;
    while ((progress = http_connection_try_receive(connection)) == HTTP_BLOCKED)
        if (!http_connection_wait(connection, deadline))
            return error_set(err, ERROR_TIMEOUT, "The rest of the message did not arrive in time");
    return progress == HTTP_MOVED
           || error_set(err, ERROR_DISCONNECTED, "The connection closed in the middle of a message");
}

static void drop_sent(struct msghdr *message, size_t sent)
{
    while (message->msg_iovlen > 0 && sent >= message->msg_iov->iov_len) {
        sent -= message->msg_iov->iov_len;
        message->msg_iov++;
        message->msg_iovlen--;
    }
    if (message->msg_iovlen > 0) {
        message->msg_iov->iov_base = (uint8_t *)message->msg_iov->iov_base + sent;
        message->msg_iov->iov_len -= sent;
    }
}

static ssize_t send_some(struct http_connection *connection, const struct msghdr *message)
{
    if (connection->layer)
        return http_layer_write(connection->layer, connection,
                                (struct bytes){message->msg_iov->iov_base, message->msg_iov->iov_len});
    return note_blocked(connection, POLLOUT, sendmsg(connection->fd, message, MSG_NOSIGNAL | MSG_DONTWAIT));
}

bool http_connection_send(struct http_connection *connection, const struct bytes *parts, size_t count,
                          int64_t deadline, struct error *err)
{
    struct iovec vector[HTTP_MAX_SEND_PARTS];
    struct msghdr message = {.msg_iov = vector};
    if (count > COUNT(vector))
        abort();
    for (size_t i = 0; i < count; i++)
        if (parts[i].length > 0)
            vector[message.msg_iovlen++] = (struct iovec){(void *)parts[i].data, parts[i].length};

    AUTO_BUFFER joined = {0};
    if (connection->layer && message.msg_iovlen > 1) {
        for (size_t i = 0; i < count; i++)
            buffer_put(&joined, parts[i].data, parts[i].length);
        vector[0] = (struct iovec){joined.data, joined.length};
        message.msg_iovlen = 1;
    }
    while (message.msg_iovlen > 0) {
        ssize_t sent = send_some(connection, &message);
        if (sent >= 0)
            drop_sent(&message, (size_t)sent);
        else if (errno != EAGAIN)
            return error_set(err, ERROR_DISCONNECTED, "The other end has closed the connection");
        else if (!http_connection_wait(connection, deadline))
            return error_set(err, ERROR_DISCONNECTED, "The other end has stopped reading");
    }
    return true;
}

void http_connection_linger(struct http_connection *connection)
{
    struct error ignored;
    int64_t end = clock_after(LINGER_TOTAL);
    while (http_connection_try_end(connection) == HTTP_BLOCKED && http_connection_wait(connection, end))
        continue;
    do
        buffer_clear(&connection->input);
    while (clock_now() < end && http_connection_receive(connection, clock_after(LINGER_SILENCE), &ignored));
}

void http_connection_abort(struct http_connection *connection)
{
    struct linger at_once = {.l_onoff = 1};
    if (!connection->signalled)
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}
