#include "guest/gateway.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/log.h"
#include "guest/dns.h"
#include "guest/relay.h"
#include "wire/outbound.h"

/* From linux/netfilter_ipv4.h, which clashes with the C library's headers. IPv6 has the same number. */
#define SO_ORIGINAL_DST 80

union endpoint {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

struct lookup {
    struct channel channel;
    int socket;
    union endpoint asker;
    struct dns_query query;
    bool repeated;
};

static struct listener {
    int family;
    int type;
    int fd;
} listeners[] = {
    {AF_INET, SOCK_STREAM, -1},
    {AF_INET, SOCK_DGRAM, -1},
    {AF_INET6, SOCK_STREAM, -1},
    {AF_INET6, SOCK_DGRAM, -1},
};

static struct lookup lookups[GATEWAY_MAX_LOOKUPS];
static size_t lookup_count;

void gateway_listen(void)
{
    for (struct listener *listener = listeners; listener < listeners + COUNT(listeners); listener++) {
        union endpoint at = {.four = {AF_INET, htons(OUTBOUND_PORT), {htonl(INADDR_LOOPBACK)}}};
        if (listener->family == AF_INET6)
            at.six = (struct sockaddr_in6){AF_INET6, htons(OUTBOUND_PORT), .sin6_addr = in6addr_loopback};
        AUTO_FD fd = socket(listener->family, listener->type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd >= 0 && bind(fd, &at.any, sizeof(at)) == 0
            && (listener->type == SOCK_DGRAM || listen(fd, SOMAXCONN) == 0))
            listener->fd = TAKE_FD(fd);
        else if (listener->family == AF_INET)
            log_info("The sandbox has no network: %m");
    }
}

static struct channel ask_host(struct gateway_door door, uint8_t type, const char *host, uint16_t port)
{
    struct channel channel = {door.open(door.context)};
    AUTO_BUFFER payload = {0};
    message_put_destination(&payload, &(struct message_destination){host, port});
    channel_put(&channel, type, buffer_bytes(&payload));
    if (channel.fd < 0 || !channel_flush(&channel, CHANNEL_NO_WAIT))
        channel_close(&channel);
    return channel;
}

static void take_connection(const struct listener *listener, struct gateway_door door)
{
    AUTO_FD fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
    bool ipv4 = listener->family == AF_INET;
    union endpoint wanted = {0};
    socklen_t size = ipv4 ? sizeof(wanted.four) : sizeof(wanted.six);
    if (fd < 0 || getsockopt(fd, ipv4 ? SOL_IP : SOL_IPV6, SO_ORIGINAL_DST, &wanted, &size) < 0)
        return;
    char address[INET6_ADDRSTRLEN];
    inet_ntop(listener->family, ipv4 ? (void *)&wanted.four.sin_addr : (void *)&wanted.six.sin6_addr, address,
              sizeof(address));
    const char *name = ipv4 ? dns_name_behind(ntohl(wanted.four.sin_addr.s_addr)) : NULL;
    uint16_t port = ntohs(ipv4 ? wanted.four.sin_port : wanted.six.sin6_port);

    struct failure failure;
    struct channel channel = ask_host(door, REQUEST_DIAL, name ?: address, port);
    if (channel.fd < 0)
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    else if (!relay_adopt(&channel, TAKE_FD(fd), &failure))
        channel_close(&channel);
}

static void answer(const struct lookup *lookup, enum dns_code code, uint32_t address)
{
    AUTO_BUFFER packet = {0};
    dns_put_answer(&packet, &lookup->query, code, address);
    sendto(lookup->socket, packet.data, packet.length, 0, &lookup->asker.any, sizeof(lookup->asker));
}

/* A name has one record, its stand-in. Queries for others are answered here, and never leave. */
static void take_query(const struct listener *listener, struct gateway_door door)
{
    uint8_t packet[512];
    struct lookup lookup = {.socket = listener->fd};
    ssize_t length = recvfrom(listener->fd, packet, sizeof(packet), 0, &lookup.asker.any,
                              &(socklen_t){sizeof(lookup.asker)});
    if (length < 0 || !dns_parse_query((struct bytes){packet, (size_t)length}, &lookup.query))
        return;
    if (!*lookup.query.name || !lookup.query.wants_ipv4)
        answer(&lookup, *lookup.query.name ? DNS_NO_ERROR : DNS_NO_SUCH_NAME, 0);
    else if ((lookup.channel = ask_host(door, REQUEST_LOOK_UP, lookup.query.name, 0)).fd < 0)
        answer(&lookup, DNS_SERVER_FAILURE, 0);
    else
        lookups[lookup_count++] = lookup;
}

/* A greeting ends every stream. A program that wakes from a pause asks before it comes, so a look-up that
 * ends with no answer is made again. False if it was. */
static bool finish_lookup(struct lookup *lookup, struct gateway_door door)
{
    AUTO_BUFFER storage = {0};
    struct frame message = {0};
    struct message_error error;
    bool received = channel_receive(&lookup->channel, &storage, &message, CHANNEL_NO_WAIT);
    channel_close(&lookup->channel);
    if (!received && !lookup->repeated) {
        lookup->repeated = true;
        lookup->channel = ask_host(door, REQUEST_LOOK_UP, lookup->query.name, 0);
        if (lookup->channel.fd >= 0)
            return false;
    }
    if (received && message.type == MESSAGE_DONE)
        answer(lookup, DNS_NO_ERROR, dns_stand_in_for(lookup->query.name));
    else if (received && message_get_error(message.payload, &error) && error.number == ENOENT)
        answer(lookup, DNS_NO_SUCH_NAME, 0);
    else
        answer(lookup, DNS_SERVER_FAILURE, 0);
    return true;
}

static bool has_room(const struct listener *listener)
{
    return listener->type == SOCK_STREAM || lookup_count < GATEWAY_MAX_LOOKUPS;
}

size_t gateway_prepare_polls(struct pollfd *polls, bool greeted)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT(listeners); i++)
        polls[count++] = (struct pollfd){greeted && has_room(&listeners[i]) ? listeners[i].fd : -1, POLLIN};
    for (size_t i = 0; i < lookup_count; i++)
        polls[count++] = (struct pollfd){greeted ? lookups[i].channel.fd : -1, POLLIN};
    return count;
}

void gateway_take_events(const struct pollfd *polls, struct gateway_door door)
{
    for (size_t i = lookup_count; i-- > 0;) {
        if (polls[COUNT(listeners) + i].revents && finish_lookup(&lookups[i], door))
            lookups[i] = lookups[--lookup_count];
    }
    for (size_t i = 0; i < COUNT(listeners); i++)
        if (polls[i].revents && has_room(&listeners[i]))
            (listeners[i].type == SOCK_STREAM ? take_connection : take_query)(&listeners[i], door);
}
