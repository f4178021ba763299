/* Lists of hosts, as rules, secrets and the operator's settings spell them:
 *
 *     example.org    *.example.org    *    192.0.2.0/24    2001:db8::/32    @LIST
 *
 * each but the last with an optional :PORT or :FIRST-LAST, before which IPv6 goes in brackets. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "egress/address.h"

#define PATTERNS_MAX 1024

enum pattern_kind {
    PATTERN_NAME = 1 << 0,
    PATTERN_SUBDOMAINS = 1 << 1, /* at any depth, and not the name itself */
    PATTERN_RANGE = 1 << 2,
    PATTERN_ANY = 1 << 3,
};

#define PATTERN_NAMES (PATTERN_NAME | PATTERN_SUBDOMAINS)
#define PATTERN_ALL (PATTERN_NAMES | PATTERN_RANGE | PATTERN_ANY)

struct pattern {
    enum pattern_kind kind;
    char *name;
    struct address base;
    unsigned bits;
    uint16_t first_port; /* Both are 0 if it names no port. */
    uint16_t last_port;
};

/* Zero is an empty list. */
struct patterns {
    struct pattern *items;
    size_t count;
};

#define AUTO_PATTERNS __attribute__((cleanup(patterns_clear))) struct patterns

void patterns_clear(struct patterns *patterns);
/* Appends a JSON list of strings. `lists` holds such a list for each @LIST; with NULL there are none. */
MUST_USE bool patterns_add(struct patterns *patterns, const json_t *texts, json_t *lists, struct error *err);

/* Whether a pattern of one of these kinds covers the target. Names never match ranges. Only a pattern for
 * all ports covers a target with no port. */
bool patterns_cover(const struct patterns *patterns, unsigned kinds, const struct target *target);
/* The same, but a target with no port needs only some port to be covered. */
bool patterns_admit(const struct patterns *patterns, unsigned kinds, const struct target *target);
