/* The mark on a sandbox that outside text has reached. While it lasts the sandbox has no network, whatever
 * its rules say, and no secrets. Whoever may use a sandbox may mark it; only an approver lifts the mark. */
#pragma once

#include "sandbox/sandbox.h"

/* Every connection is cut by the time this returns, even if it then fails. A sandbox that is marked already
 * keeps its first reason. A paused one is not woken. */
MUST_USE bool trust_withdraw(struct sandbox *sandbox, const char *reason, struct error *err);
/* `note` may be NULL. Copies and snapshots that were made meanwhile keep their own marks. */
MUST_USE bool trust_restore(struct sandbox *sandbox, const struct caller *caller, const char *note,
                            struct error *err);
bool trust_is_withdrawn(struct sandbox *sandbox);

/* See features.h. A copy inherits this before its network is made. */
MUST_USE bool trust_bequeath(struct sandbox *sandbox, json_t *part, struct error *err);
MUST_USE bool trust_inherit(struct sandbox *copy, json_t *part, struct error *err);
