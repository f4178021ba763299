/* Making, changing and revoking API keys. */
#pragma once

#include "account/caller.h"
#include "base/buffer.h"

/* Makes the owner's key if there is none, or with `replace` in any case, and appends it to `secret`. */
MUST_USE bool key_make_first(struct store *store, bool replace, struct buffer *secret, struct error *err);
