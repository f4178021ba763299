/* IP addresses, and the hosts that sandboxes ask for. Nothing here touches the network. */
#pragma once

#include <netinet/in.h>

#include "base/auto.h"

#define TARGET_MAX_HOST 253

/* An IPv4 address is held as ::ffff:a.b.c.d, so that each has one form. */
struct address {
    uint8_t bytes[16];
};

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

/* In rising order of harm. */
enum address_kind {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,  /* or loopback, or otherwise not of the internet */
    ADDRESS_METADATA, /* link-local, and where else clouds hand out a machine's credentials */
};

/* Dotted decimal, or IPv6 without brackets or a zone. */
MUST_USE bool address_parse(const char *text, struct address *address);
struct address_text address_text(const struct address *address);
bool address_is_ipv4(const struct address *address);
/* The IPv4 address that a NAT64 address leads to. Any other is given back. */
struct address address_behind(const struct address *address);
/* `bits` counts from the start of all 128. A NAT64 address is also within the ranges of the address behind
 * it. An IPv4 address is within no IPv6 range, not even ::/0. */
bool address_within(const struct address *address, const struct address *base, unsigned bits);
enum address_kind address_kind(const struct address *address);

MUST_USE bool address_from_socket(const struct sockaddr *socket_address, struct address *address);
/* Returns the length. */
socklen_t address_to_socket(const struct address *address, uint16_t port, struct sockaddr_storage *out);

struct target {
    char host[TARGET_MAX_HOST + 1]; /* a name in lower case with no last dot, or an address's one spelling */
    uint16_t port;                  /* 0 for a look-up */
    bool is_address;
    struct address address;
};

struct target_text {
    char text[TARGET_MAX_HOST + sizeof("[]:65535")];
};

/* Takes a name, or an address in any spelling that a resolver would, such as 0x7f.1. */
MUST_USE bool target_parse(const char *host, uint16_t port, struct target *target);
/* HOST or HOST:PORT, with IPv6 in brackets, as in a URL or a Host header. */
MUST_USE bool target_parse_authority(const char *authority, uint16_t default_port, struct target *target);
/* That form, without the port if it is 0. */
struct target_text target_text(const struct target *target);
