#include "egress/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define IPV4_AT 12
#define IPV4(a, b, c, d, bits) {{[10] = 0xff, 0xff, a, b, c, d}}, 96 + (bits)
#define MAX_LABEL 63

/* From IANA's special-purpose registries. The first row that holds an address decides, and one that is in no
 * row is private. The ranges kept for documentation lead nowhere, and are not listed. */
static const struct {
    struct address base;
    unsigned bits;
    enum address_kind kind;
} ranges[] = {
    {IPV4(169, 254, 0, 0, 16), ADDRESS_METADATA},
    {IPV4(168, 63, 129, 16, 32), ADDRESS_METADATA},   /* Azure */
    {IPV4(100, 100, 100, 200, 32), ADDRESS_METADATA}, /* Alibaba */
    {IPV4(192, 0, 0, 0, 24), ADDRESS_METADATA},       /* Oracle, among protocol assignments */
    {IPV4(0, 0, 0, 0, 8), ADDRESS_PRIVATE},
    {IPV4(10, 0, 0, 0, 8), ADDRESS_PRIVATE},
    {IPV4(100, 64, 0, 0, 10), ADDRESS_PRIVATE},
    {IPV4(127, 0, 0, 0, 8), ADDRESS_PRIVATE},
    {IPV4(172, 16, 0, 0, 12), ADDRESS_PRIVATE},
    {IPV4(192, 88, 99, 0, 24), ADDRESS_PRIVATE},
    {IPV4(192, 168, 0, 0, 16), ADDRESS_PRIVATE},
    {IPV4(198, 18, 0, 0, 15), ADDRESS_PRIVATE},
    {IPV4(224, 0, 0, 0, 3), ADDRESS_PRIVATE}, /* multicast, reserved and broadcast */
    {IPV4(0, 0, 0, 0, 0), ADDRESS_PUBLIC},
    {{{0xfe, 0x80}}, 10, ADDRESS_METADATA},
    {{{0xfd, 0x00, 0x0e, 0xc2}}, 32, ADDRESS_METADATA}, /* AWS */
    {{{0xfd, 0x20, 0x00, 0xce}}, 32, ADDRESS_METADATA}, /* Google */
    {{{0x20, 0x01}}, 23, ADDRESS_PRIVATE},              /* Teredo, among protocol assignments */
    {{{0x20, 0x02}}, 16, ADDRESS_PRIVATE},              /* 6to4 */
    {{{0x20}}, 3, ADDRESS_PUBLIC},
};

static const struct address mapped_prefix = {{[10] = 0xff, 0xff}};
static const struct address nat64_prefix = {{0x00, 0x64, 0xff, 0x9b}};

static struct address from_ipv4(const void *four_bytes)
{
    struct address address = mapped_prefix;
    memcpy(address.bytes + IPV4_AT, four_bytes, sizeof(struct in_addr));
    return address;
}

bool address_parse(const char *text, struct address *address)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address->bytes) == 1;
    *address = from_ipv4(&ipv4);
    return true;
}

bool address_is_ipv4(const struct address *address)
{
    return memcmp(address, &mapped_prefix, IPV4_AT) == 0;
}

struct address_text address_text(const struct address *address)
{
    struct address_text out;
    bool ipv4 = address_is_ipv4(address);
    inet_ntop(ipv4 ? AF_INET : AF_INET6, address->bytes + (ipv4 ? IPV4_AT : 0), out.text, sizeof(out.text));
    return out;
}

static bool shares_prefix(const struct address *a, const struct address *b, unsigned bits)
{
    size_t whole = bits / 8;
    return memcmp(a, b, whole) == 0
           && (bits % 8 == 0 || (a->bytes[whole] ^ b->bytes[whole]) >> (8 - bits % 8) == 0);
}

struct address address_behind(const struct address *address)
{
    return shares_prefix(address, &nat64_prefix, 96) ? from_ipv4(address->bytes + IPV4_AT) : *address;
}

bool address_within(const struct address *address, const struct address *base, unsigned bits)
{
    if (bits < 96 || !address_is_ipv4(base))
        return !address_is_ipv4(address) && shares_prefix(address, base, bits);
    struct address behind = address_behind(address);
    return shares_prefix(&behind, base, bits);
}

enum address_kind address_kind(const struct address *address)
{
    for (size_t i = 0; i < COUNT(ranges); i++)
        if (address_within(address, &ranges[i].base, ranges[i].bits))
            return ranges[i].kind;
    return ADDRESS_PRIVATE;
}

bool address_from_socket(const struct sockaddr *socket_address, struct address *address)
{
    if (socket_address->sa_family == AF_INET)
        *address = from_ipv4(&((const struct sockaddr_in *)socket_address)->sin_addr);
    else if (socket_address->sa_family == AF_INET6)
        memcpy(address, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, sizeof(*address));
    else
        return false;
    return true;
}

socklen_t address_to_socket(const struct address *address, uint16_t port, struct sockaddr_storage *out)
{
    if (address_is_ipv4(address)) {
        struct sockaddr_in ipv4 = {AF_INET, htons(port)};
        memcpy(&ipv4.sin_addr, address->bytes + IPV4_AT, sizeof(ipv4.sin_addr));
        memcpy(out, &ipv4, sizeof(ipv4));
        return sizeof(ipv4);
    }
    struct sockaddr_in6 ipv6 = {AF_INET6, htons(port)};
    memcpy(&ipv6.sin6_addr, address, sizeof(ipv6.sin6_addr));
    memcpy(out, &ipv6, sizeof(ipv6));
    return sizeof(ipv6);
}

static bool is_name(const char *name)
{
    for (;; name++) {
        size_t label = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        name += label;
        if (label == 0 || label > MAX_LABEL || *name != '.')
            return label > 0 && label <= MAX_LABEL && *name == '\0';
    }
}

bool target_parse(const char *host, uint16_t port, struct target *target)
{
    struct target parsed = {.port = port};
    size_t length = strlen(host);
    if (length > 0 && host[length - 1] == '.')
        length--;
    if (length > TARGET_MAX_HOST)
        return false;
    for (size_t i = 0; i < length; i++)
        parsed.host[i] = (char)tolower((unsigned char)host[i]);

    struct in_addr ipv4;
    if (!is_name(parsed.host)) {
        if (!address_parse(parsed.host, &parsed.address))
            return false;
        parsed.is_address = true;
    } else if (inet_aton(parsed.host, &ipv4)) {
        parsed.address = from_ipv4(&ipv4);
        parsed.is_address = true;
    }
    if (parsed.is_address)
        snprintf(parsed.host, sizeof(parsed.host), "%s", address_text(&parsed.address).text);
    *target = parsed;
    return true;
}

bool target_parse_authority(const char *authority, uint16_t default_port, struct target *target)
{
    bool bracketed = *authority == '[';
    const char *start = authority + bracketed, *end = strchrnul(start, bracketed ? ']' : ':');
    if (bracketed && !*end)
        return false;
    const char *rest = end + bracketed;
    uint64_t port = default_port;
    if (*rest && (*rest != ':' || !text_parse_number(rest + 1, 10, UINT16_MAX, &port) || port == 0))
        return false;
    AUTO_FREE char *host = memory_copy(start, (size_t)(end - start));
    return bracketed == (strchr(host, ':') != NULL) && target_parse(host, (uint16_t)port, target);
}

struct target_text target_text(const struct target *target)
{
    struct target_text out;
    bool bracketed = strchr(target->host, ':');
    int length = snprintf(out.text, sizeof(out.text), bracketed ? "[%s]" : "%s", target->host);
    if (target->port)
        snprintf(out.text + length, sizeof(out.text) - (size_t)length, ":%u", target->port);
    return out;
}
