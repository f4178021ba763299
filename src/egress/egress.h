/* All that one server's sandboxes share on their way out. docs/network.md and docs/secrets.md describe it. */
#pragma once

#include "egress/settings.h"
#include "store/seal.h"
#include "store/store.h"

struct egress;

/* The three must outlive the result. */
struct egress *egress_open(struct store *store, const struct egress_settings *settings,
                           const struct seal_key *key, struct error *err);
/* Waits until every connection has ended and is recorded, so cut them first. */
void egress_close(struct egress *egress);
DEFINE_AUTO(egress, egress_close)
