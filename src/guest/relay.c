/* Each direction holds at most one message, and reads no more until that has been passed on. */
#include "guest/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/io.h"

enum stage {
    STAGE_TRYING_IPV4,
    STAGE_TRYING_IPV6,
    STAGE_OPEN,
    STAGE_FINISHING, /* Its last message is queued. */
    STAGE_OVER,
};

struct relay {
    struct channel channel;
    int socket;
    enum stage stage;
    uint16_t port;
    struct buffer unwritten; /* from the host */
    bool host_ended;
    bool socket_ended;
    bool socket_refuses; /* It takes no more, but what it has sent is still passed on. */
};

static struct relay relays[RELAY_CAPACITY];
static size_t relay_count;
static size_t polled_count;
static struct buffer scratch;

static void close_socket(struct relay *relay, bool reset)
{
    if (reset)
        setsockopt(relay->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    fd_close(&relay->socket);
    buffer_free(&relay->unwritten);
}

/* With an errno value, or 0 if all went well. */
static void finish(struct relay *relay, int number)
{
    struct failure failure = {number};
    close_socket(relay, number != 0);
    channel_put_last(&relay->channel, number ? &failure : NULL);
    relay->stage = STAGE_FINISHING;
}

static void abandon(struct relay *relay)
{
    close_socket(relay, true);
    channel_close(&relay->channel);
    relay->stage = STAGE_OVER;
}

static bool begin_connecting(struct relay *relay)
{
    struct sockaddr_in four = {AF_INET, htons(relay->port), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {AF_INET6, htons(relay->port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    bool first = relay->stage == STAGE_TRYING_IPV4;
    fd_close(&relay->socket);
    relay->socket = socket(first ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return relay->socket >= 0
           && (connect(relay->socket, first ? (struct sockaddr *)&four : (struct sockaddr *)&six,
                       first ? sizeof(four) : sizeof(six))
                   == 0
               || errno == EINPROGRESS);
}

static void send_promptly(int socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static void take_connection(struct relay *relay)
{
    int number = 0;
    getsockopt(relay->socket, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof(number)});
    if (number == 0) {
        send_promptly(relay->socket);
        channel_put_started(&relay->channel, 0);
        relay->stage = STAGE_OPEN;
        return;
    }
    bool last = relay->stage == STAGE_TRYING_IPV6;
    relay->stage = STAGE_TRYING_IPV6;
    if (last || !begin_connecting(relay))
        finish(relay, number);
}

static void read_socket(struct relay *relay)
{
    buffer_clear(&scratch);
    ssize_t count = io_read_into(relay->socket, &scratch, MESSAGE_MAX_DATA);
    relay->socket_ended = count == 0;
    if (count >= 0)
        channel_put(&relay->channel, count > 0 ? MESSAGE_DATA : MESSAGE_END, buffer_bytes(&scratch));
    else if (errno != EAGAIN)
        finish(relay, errno);
}

/* How many of the bytes are dealt with. */
static size_t write_socket(struct relay *relay, struct bytes bytes)
{
    ssize_t count = send(relay->socket, bytes.data, bytes.length, MSG_NOSIGNAL);
    if (count >= 0)
        return (size_t)count;
    relay->socket_refuses = errno != EAGAIN && errno != EINTR;
    return relay->socket_refuses ? bytes.length : 0;
}

static void read_channel(struct relay *relay)
{
    struct frame message;
    if (!channel_receive(&relay->channel, &scratch, &message, CHANNEL_NO_WAIT)) {
        if (errno != ETIMEDOUT)
            abandon(relay);
    } else if (message.type == MESSAGE_DATA) {
        size_t written = write_socket(relay, message.payload);
        buffer_put(&relay->unwritten, message.payload.data + written, message.payload.length - written);
    } else if (message.type == MESSAGE_END) {
        relay->host_ended = true;
        shutdown(relay->socket, SHUT_WR);
    } else if (message.type == MESSAGE_ERROR) {
        abandon(relay);
    }
}

static bool wants_socket_input(const struct relay *relay)
{
    return relay->stage == STAGE_OPEN && !relay->socket_ended && relay->channel.queue.length == 0;
}

static bool wants_channel_input(const struct relay *relay)
{
    return relay->stage == STAGE_OPEN && !relay->host_ended && relay->unwritten.length == 0;
}

static void advance(struct relay *relay, short channel_events, short socket_events)
{
    if (socket_events && relay->stage < STAGE_OPEN)
        take_connection(relay);
    else if (socket_events && relay->unwritten.length > 0)
        buffer_drop(&relay->unwritten, write_socket(relay, buffer_bytes(&relay->unwritten)));
    if ((socket_events & ~POLLOUT) && wants_socket_input(relay))
        read_socket(relay);
    if ((channel_events & ~POLLOUT) && wants_channel_input(relay))
        read_channel(relay);
    else if (channel_events & (POLLHUP | POLLERR))
        abandon(relay);

    if (relay->stage == STAGE_OPEN && relay->socket_ended && (relay->host_ended || relay->socket_refuses))
        finish(relay, relay->socket_refuses ? EPIPE : 0);
    if (!channel_flush(&relay->channel, CHANNEL_NO_WAIT)
        || (relay->stage == STAGE_FINISHING && relay->channel.queue.length == 0))
        abandon(relay);
}

static bool add(struct relay relay, struct channel *channel, struct failure *failure)
{
    if (relay_count == RELAY_CAPACITY) {
        close_socket(&relay, true);
        return failure_set(failure, EMFILE, "open connections");
    }
    relay.channel = *channel;
    *channel = (struct channel){.fd = -1};
    relays[relay_count++] = relay;
    return true;
}

bool relay_dispatch(const struct frame *request, struct channel *channel, struct failure *failure)
{
    struct reader reader = {request->payload};
    uint32_t port = reader_u32(&reader);
    if (port == 0 || port > UINT16_MAX)
        return failure_set(failure, EPROTO, "the port");
    struct relay relay = {.socket = -1, .stage = STAGE_TRYING_IPV4, .port = (uint16_t)port};
    if (!begin_connecting(&relay)) {
        failure_fill(failure, errno, "port %u", port);
        relay.stage = STAGE_TRYING_IPV6;
        if (!begin_connecting(&relay)) {
            fd_close(&relay.socket);
            return false;
        }
    }
    return add(relay, channel, failure);
}

bool relay_adopt(struct channel *channel, int socket, struct failure *failure)
{
    AUTO_FD owned = socket;
    if (!io_set_nonblocking(owned))
        return failure_errno(failure, "the connection");
    send_promptly(owned);
    return add((struct relay){.socket = TAKE_FD(owned), .stage = STAGE_OPEN}, channel, failure);
}

size_t relay_prepare_polls(struct pollfd *polls)
{
    for (size_t i = 0; i < relay_count; i++) {
        const struct relay *relay = &relays[i];
        int channel = (wants_channel_input(relay) ? POLLIN : 0) | (relay->channel.queue.length ? POLLOUT : 0);
        int socket = (wants_socket_input(relay) ? POLLIN : 0)
                     | (relay->stage < STAGE_OPEN || relay->unwritten.length > 0 ? POLLOUT : 0);
        polls[2 * i] = (struct pollfd){relay->channel.fd, (short)channel};
        polls[2 * i + 1] = (struct pollfd){socket ? relay->socket : -1, (short)socket};
    }
    polled_count = relay_count;
    return 2 * polled_count;
}

void relay_take_events(const struct pollfd *polls)
{
    size_t kept = 0;
    for (size_t i = 0; i < relay_count; i++) {
        if (i < polled_count && (polls[2 * i].revents || polls[2 * i + 1].revents))
            advance(&relays[i], polls[2 * i].revents, polls[2 * i + 1].revents);
        if (relays[i].stage != STAGE_OVER)
            relays[kept++] = relays[i];
    }
    relay_count = kept;
    if (relay_count == 0)
        buffer_free(&scratch);
}
