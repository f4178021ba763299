/* The one place where whatever the server keeps for a sandbox follows it to a new door, and into its copies.
 *
 * A sandbox gets a new door when it starts, when it wakes, and when a new server adopts it. A copy, whether a
 * fork or made from a snapshot, gets its source's *heritage*: a JSON object with a member for each feature.
 * Snapshots store that, so a feature must go on reading what its earlier releases wrote. */
#pragma once

#include "sandbox/sandbox.h"

/* The sandbox has a new door, which nobody serves yet. Requests wait until it is running. */
MUST_USE bool features_attach(struct sandbox *sandbox, struct error *err);
/* Adds to `heritage`, an object. It is called both before and after the machine is saved. */
MUST_USE bool features_bequeath(struct sandbox *sandbox, bool with_memory, json_t *heritage,
                                struct error *err);
/* For a copy that is recorded, and not yet started. */
MUST_USE bool features_inherit(struct sandbox *copy, json_t *heritage, struct error *err);
