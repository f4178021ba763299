#include "http/connection.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"

#define RECEIVE_SIZE (64 * KIB)
#define LINGER_SILENCE (2 * CLOCK_SECOND)
#define LINGER_TOTAL (10 * CLOCK_SECOND)

bool http_connection_receive(struct http_connection *connection, int64_t deadline, struct error *err)
{
    for (;;) {
        uint8_t *room = buffer_reserve(&connection->input, RECEIVE_SIZE);
        ssize_t count = recv(connection->fd, room, RECEIVE_SIZE, MSG_DONTWAIT);
        if (count > 0) {
            buffer_commit(&connection->input, (size_t)count);
            return true;
        }
        if (count == 0 || (errno != EAGAIN && errno != EINTR))
            return error_set(err, ERROR_DISCONNECTED, "The connection closed in the middle of a message");
        if (!io_wait(connection->fd, POLLIN, deadline))
            return error_set(err, ERROR_TIMEOUT, "The rest of the message did not arrive in time");
    }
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

    while (message.msg_iovlen > 0) {
        ssize_t sent = sendmsg(connection->fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent >= 0)
            drop_sent(&message, (size_t)sent);
        else if (errno != EAGAIN && errno != EINTR)
            return error_set(err, ERROR_DISCONNECTED, "The other end has closed the connection");
        else if (!io_wait(connection->fd, POLLOUT, deadline))
            return error_set(err, ERROR_DISCONNECTED, "The other end has stopped reading");
    }
    return true;
}

void http_connection_linger(struct http_connection *connection)
{
    struct error ignored;
    int64_t end = clock_after(LINGER_TOTAL);
    shutdown(connection->fd, SHUT_WR);
    do
        buffer_clear(&connection->input);
    while (clock_now() < end && http_connection_receive(connection, clock_after(LINGER_SILENCE), &ignored));
}

void http_connection_abort(struct http_connection *connection)
{
    struct linger at_once = {.l_onoff = 1};
    setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}
