/* A sandbox's network rules, and the record of its connections. */
#pragma once

#include "sandbox/sandbox.h"
#include "store/network_record.h"

/* A new object: `internet`, `allow` (null if there is no such list), `deny`, and the names of `secrets`. */
json_t *sandbox_describe_network(struct sandbox *sandbox, struct error *err);
/* Replaces the rules of a running or paused sandbox, and cuts the connections that they do not allow. */
MUST_USE bool sandbox_set_network(struct sandbox *sandbox, json_t *rules, struct error *err);
/* Newest first. They outlive the sandbox. */
MUST_USE bool sandbox_list_connections(struct sandbox *sandbox, struct page *page,
                                       void (*visit)(const struct connection_record *record, void *context),
                                       void *context, struct error *err);
