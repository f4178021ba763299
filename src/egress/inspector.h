/* Finds the names in what a client sends: the server name of a TLS ClientHello, and the host of every plain
 * HTTP request. It changes nothing and does no I/O. A name is reported no later than with the piece that
 * would let a server act on it, so holding that piece back is enough to refuse. */
#pragma once

#include "base/buffer.h"
#include "egress/address.h"

struct inspector;

/* `claim` is NULL for bytes that could hide a name: malformed TLS or HTTP, or on ports 80 and 443 anything
 * that gives none. Nothing is reported after that. */
typedef void inspector_report(void *context, const struct target *claim);

struct inspector *inspector_new(uint16_t port, inspector_report *report, void *context);
void inspector_free(struct inspector *inspector);
DEFINE_AUTO(inspector, inspector_free)

void inspector_feed(struct inspector *inspector, struct bytes piece);
