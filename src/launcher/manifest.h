/* What a saved machine needs of the sandbox that starts from it, and of the host. Lines of a key and a value.
 */
#pragma once

#include "wire/launch.h"

/* Once, in the launcher: reads what the host is like. */
MUST_USE bool manifest_prepare(struct error *err);
void manifest_put(struct buffer *out, const struct launch_request *sandbox, bool with_memory);
/* Fails with ERROR_CONFLICT, saying what differs. */
MUST_USE bool manifest_check(const char *manifest, const struct launch_request *sandbox, struct error *err);
