/* DNS for the sandbox's programs, with no I/O: reading a query, writing its answer, and remembering which
 * stand-in address was given for which name. */
#pragma once

#include "base/buffer.h"

#define DNS_MAX_NAME 253
#define DNS_MAX_QUESTION (DNS_MAX_NAME + 2 + 4)
/* The least recently used is forgotten first. */
#define DNS_MAX_STAND_INS 4096

enum dns_code {
    DNS_NO_ERROR = 0,
    DNS_SERVER_FAILURE = 2,
    DNS_NO_SUCH_NAME = 3,
};

struct dns_query {
    uint8_t head[4]; /* its id and flags */
    uint8_t question[DNS_MAX_QUESTION];
    size_t question_length;
    char name[DNS_MAX_NAME + 1]; /* in lower case; "" for one that no host can have */
    bool wants_ipv4;
};

/* False for anything but a standard query with one question. */
MUST_USE bool dns_parse_query(struct bytes packet, struct dns_query *query);
/* `address` is in host order, or 0 for an answer with no records. */
void dns_put_answer(struct buffer *out, const struct dns_query *query, enum dns_code code, uint32_t address);

uint32_t dns_stand_in_for(const char *name);
/* NULL if the address stands for nothing. Valid until the next dns_stand_in_for. */
const char *dns_name_behind(uint32_t address);
