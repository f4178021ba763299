/* A sandbox's network, from inside. It has only `lo`. Every TCP connection to an address that is not its own,
 * and every DNS query, is redirected to a port of sandpen-init, which passes it through the door. Other
 * packets fail with EPERM. None of this contains the sandbox: without it, there is no way out at all. */
#pragma once

#include "base/error.h"

/* Above the ephemeral ports. TCP and UDP, on 127.0.0.1 and ::1. */
#define OUTBOUND_PORT 65053

/* 198.18.0.0/15 is kept for tests of network equipment, so no real host has such an address. The sandbox's
 * own makes programs believe that it has a network. Each name that it looks up gets a stand-in. */
#define OUTBOUND_OWN_ADDRESS 0xc6120001U
#define OUTBOUND_RESOLVER "198.18.0.2"
#define OUTBOUND_FIRST_STAND_IN 0xc6120100U
#define OUTBOUND_LAST_STAND_IN 0xc613feffU

/* Brings `lo` up, with the address, the routes and the redirect, in the caller's network namespace, which
 * must be new. It needs NET_ADMIN, and a kernel with nf_tables (inet), nft_chain_nat and nft_redir. */
MUST_USE bool outbound_set_up(struct error *err);
