/* Speaks netlink itself, because images have no tools to count on and running one would triple a sandbox's
 * start. In the words of ip(8) and nft(8):
 *
 *     ip link set lo up; ip address add OWN/32 dev lo
 *     ip route add default dev lo src OWN; ip -6 route add local default dev lo
 *     table inet sandpen { chain output { type nat hook output priority -100; policy drop
 *         ip daddr { 127.0.0.0/8, OWN } accept; ip6 daddr ::1 accept
 *         meta l4proto tcp redirect to PORT; udp dport 53 redirect to PORT } }
 */
#include "wire/outbound.h"

#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>

#include "base/buffer.h"

#define LOOPBACK_INDEX 1
#define TABLE "sandpen"
#define CHAIN "output"
#define DESTINATION_NAT_PRIORITY (-100)

/* Holds where these bytes of a packet, or else its metadata at `offset`, have this value. */
struct match {
    bool metadata;
    uint32_t base;
    uint32_t offset;
    uint32_t length;
    uint8_t value[16];
};

#define FAMILY(family) \
    { \
        true, 0, NFT_META_NFPROTO, 1, \
        { \
            family \
        } \
    }
#define PROTOCOL(protocol) \
    { \
        true, 0, NFT_META_L4PROTO, 1, \
        { \
            protocol \
        } \
    }
#define NETWORK(offset, length, ...) \
    { \
        false, NFT_PAYLOAD_NETWORK_HEADER, offset, length, \
        { \
            __VA_ARGS__ \
        } \
    }
#define OCTETS(address) (address) >> 24, (address) >> 16 & 0xff, (address) >> 8 & 0xff, (address) & 0xff

static const struct rule {
    struct match matches[2];
    bool redirect; /* Otherwise it is accepted. */
} rules[] = {
    {{FAMILY(NFPROTO_IPV4), NETWORK(16, 1, 127)}},
    {{FAMILY(NFPROTO_IPV4), NETWORK(16, 4, OCTETS(OUTBOUND_OWN_ADDRESS))}},
    {{FAMILY(NFPROTO_IPV6), NETWORK(24, 16, [15] = 1)}},
    {{PROTOCOL(IPPROTO_TCP)}, true},
    {{PROTOCOL(IPPROTO_UDP), {false, NFT_PAYLOAD_TRANSPORT_HEADER, 2, 2, {0, 53}}}, true},
};

/* ---- Writing messages. A begin_ function gives the place that its end_ function needs. */

static void put_padded(struct buffer *out, const void *data, size_t length)
{
    buffer_put(out, data, length);
    while (out->length % NLMSG_ALIGNTO)
        buffer_put_u8(out, 0);
}

static size_t begin_message(struct buffer *out, int type, int flags, const void *head, size_t length)
{
    size_t start = out->length;
    struct nlmsghdr header = {.nlmsg_type = (uint16_t)type, .nlmsg_flags = (uint16_t)(NLM_F_REQUEST | flags)};
    put_padded(out, &header, sizeof(header));
    put_padded(out, head, length);
    return start;
}

static void end_message(struct buffer *out, size_t start)
{
    memcpy(out->data + start, &(uint32_t){(uint32_t)(out->length - start)}, sizeof(uint32_t));
}

static void put_attribute(struct buffer *out, int type, const void *data, size_t length)
{
    buffer_put(out, &(struct nlattr){(uint16_t)(sizeof(struct nlattr) + length), (uint16_t)type},
               sizeof(struct nlattr));
    put_padded(out, data, length);
}

static void put_number(struct buffer *out, int type, uint32_t number)
{
    put_attribute(out, type, &(uint32_t){htonl(number)}, sizeof(number));
}

static void put_name(struct buffer *out, int type, const char *name)
{
    put_attribute(out, type, name, strlen(name) + 1);
}

static size_t begin_nest(struct buffer *out, int type)
{
    put_attribute(out, type | NLA_F_NESTED, "", 0);
    return out->length - sizeof(struct nlattr);
}

static void end_nest(struct buffer *out, size_t start)
{
    memcpy(out->data + start, &(uint16_t){(uint16_t)(out->length - start)}, sizeof(uint16_t));
}

/* The kernel acts within send(2), and answers only what it refuses. Fails with errno. */
static bool submit(int fd, struct buffer *messages)
{
    ssize_t sent = send(fd, messages->data, messages->length, 0);
    buffer_clear(messages);
    struct {
        struct nlmsghdr header;
        struct nlmsgerr failure;
    } answer;
    if (sent < 0 || recv(fd, &answer, sizeof(answer), MSG_DONTWAIT) < 0)
        return sent >= 0 && errno == EAGAIN;
    errno = -answer.failure.error;
    return false;
}

/* ---- Routes */

static void put_default_route(struct buffer *out, uint8_t family)
{
    /* IPv6 takes any other route through `lo` to mean "unreachable". */
    bool ipv4 = family == AF_INET;
    struct rtmsg route = {.rtm_family = family,
                          .rtm_table = RT_TABLE_MAIN,
                          .rtm_protocol = RTPROT_BOOT,
                          .rtm_scope = RT_SCOPE_LINK,
                          .rtm_type = ipv4 ? RTN_UNICAST : RTN_LOCAL};
    size_t message = begin_message(out, RTM_NEWROUTE, NLM_F_CREATE, &route, sizeof(route));
    put_attribute(out, RTA_OIF, &(int){LOOPBACK_INDEX}, sizeof(int));
    if (ipv4)
        put_number(out, RTA_PREFSRC, OUTBOUND_OWN_ADDRESS);
    end_message(out, message);
}

static bool set_up_routes(struct error *err)
{
    AUTO_BUFFER out = {0};
    struct ifinfomsg link = {.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    end_message(&out, begin_message(&out, RTM_NEWLINK, 0, &link, sizeof(link)));
    struct ifaddrmsg address = {AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX};
    size_t message = begin_message(&out, RTM_NEWADDR, NLM_F_CREATE, &address, sizeof(address));
    put_number(&out, IFA_LOCAL, OUTBOUND_OWN_ADDRESS);
    end_message(&out, message);
    put_default_route(&out, AF_INET);

    AUTO_FD fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || !submit(fd, &out))
        return error_errno(err, "bringing lo up");
    put_default_route(&out, AF_INET6);
    return submit(fd, &out) || errno == EOPNOTSUPP || errno == EAFNOSUPPORT || errno == EACCES
           || error_errno(err, "routing IPv6"); /* Those three mean that the kernel has it switched off. */
}

/* ---- The redirect */

static size_t begin_change(struct buffer *out, int type)
{
    struct nfgenmsg head = {NFPROTO_INET, NFNETLINK_V0};
    return begin_message(out, NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | NLM_F_APPEND, &head,
                         sizeof(head));
}

static void put_batch_mark(struct buffer *out, int type)
{
    struct nfgenmsg head = {AF_UNSPEC, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)};
    end_message(out, begin_message(out, type, 0, &head, sizeof(head)));
}

/* Empties `attributes`. */
static void put_expression(struct buffer *out, const char *name, struct buffer *attributes)
{
    size_t element = begin_nest(out, NFTA_LIST_ELEM);
    put_name(out, NFTA_EXPR_NAME, name);
    put_attribute(out, NFTA_EXPR_DATA | NLA_F_NESTED, attributes->data, attributes->length);
    end_nest(out, element);
    buffer_clear(attributes);
}

static void put_value(struct buffer *out, int type, const void *value, size_t length)
{
    size_t nest = begin_nest(out, type);
    put_attribute(out, NFTA_DATA_VALUE, value, length);
    end_nest(out, nest);
}

static void put_match(struct buffer *out, const struct match *match)
{
    AUTO_BUFFER part = {0};
    if (match->metadata) {
        put_number(&part, NFTA_META_DREG, NFT_REG_1);
        put_number(&part, NFTA_META_KEY, match->offset);
    } else {
        put_number(&part, NFTA_PAYLOAD_DREG, NFT_REG_1);
        put_number(&part, NFTA_PAYLOAD_BASE, match->base);
        put_number(&part, NFTA_PAYLOAD_OFFSET, match->offset);
        put_number(&part, NFTA_PAYLOAD_LEN, match->length);
    }
    put_expression(out, match->metadata ? "meta" : "payload", &part);
    put_number(&part, NFTA_CMP_SREG, NFT_REG_1);
    put_number(&part, NFTA_CMP_OP, NFT_CMP_EQ);
    put_value(&part, NFTA_CMP_DATA, match->value, match->length);
    put_expression(out, "cmp", &part);
}

static void put_action(struct buffer *out, bool redirect)
{
    AUTO_BUFFER part = {0};
    put_number(&part, NFTA_IMMEDIATE_DREG, redirect ? NFT_REG_1 : NFT_REG_VERDICT);
    if (redirect) {
        put_value(&part, NFTA_IMMEDIATE_DATA, &(uint16_t){htons(OUTBOUND_PORT)}, sizeof(uint16_t));
        put_expression(out, "immediate", &part);
        put_number(&part, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    } else {
        size_t data = begin_nest(&part, NFTA_IMMEDIATE_DATA), verdict = begin_nest(&part, NFTA_DATA_VERDICT);
        put_number(&part, NFTA_VERDICT_CODE, NF_ACCEPT);
        end_nest(&part, verdict);
        end_nest(&part, data);
    }
    put_expression(out, redirect ? "redir" : "immediate", &part);
}

static void put_rule(struct buffer *out, const struct rule *rule)
{
    size_t message = begin_change(out, NFT_MSG_NEWRULE);
    put_name(out, NFTA_RULE_TABLE, TABLE);
    put_name(out, NFTA_RULE_CHAIN, CHAIN);
    size_t expressions = begin_nest(out, NFTA_RULE_EXPRESSIONS);
    for (size_t i = 0; i < COUNT(rule->matches) && rule->matches[i].length > 0; i++)
        put_match(out, &rule->matches[i]);
    put_action(out, rule->redirect);
    end_nest(out, expressions);
    end_message(out, message);
}

static bool set_up_redirect(struct error *err)
{
    AUTO_BUFFER out = {0};
    put_batch_mark(&out, NFNL_MSG_BATCH_BEGIN);
    size_t message = begin_change(&out, NFT_MSG_NEWTABLE);
    put_name(&out, NFTA_TABLE_NAME, TABLE);
    end_message(&out, message);

    message = begin_change(&out, NFT_MSG_NEWCHAIN);
    put_name(&out, NFTA_CHAIN_TABLE, TABLE);
    put_name(&out, NFTA_CHAIN_NAME, CHAIN);
    put_name(&out, NFTA_CHAIN_TYPE, "nat");
    put_number(&out, NFTA_CHAIN_POLICY, NF_DROP);
    size_t hook = begin_nest(&out, NFTA_CHAIN_HOOK);
    put_number(&out, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    put_number(&out, NFTA_HOOK_PRIORITY, (uint32_t)DESTINATION_NAT_PRIORITY);
    end_nest(&out, hook);
    end_message(&out, message);
    for (size_t i = 0; i < COUNT(rules); i++)
        put_rule(&out, &rules[i]);
    put_batch_mark(&out, NFNL_MSG_BATCH_END);

    AUTO_FD fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    if (fd >= 0 && submit(fd, &out))
        return true;
    error_fill(err, ERROR_ISOLATION_UNAVAILABLE, "redirecting the sandbox's connections: %m");
    return error_hint(err, "Sandpen needs nftables with NAT. Try `modprobe -a nft_chain_nat nft_redir`.");
}

bool outbound_set_up(struct error *err)
{
    return set_up_routes(err) && set_up_redirect(err);
}
