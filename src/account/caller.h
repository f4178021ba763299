/* Who is asking. Nothing is done for anyone without one of these. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/id.h"
#include "store/store.h"

struct caller {
    struct id_text key_id; /* "key-…", or "uid-N" for a user of the unix socket */
};

MUST_USE bool caller_from_key(struct store *store, const char *key, struct caller *caller, struct error *err);
/* Admits root, and the members of `group` (which may be NULL) as of now, so that none has to log in again. */
MUST_USE bool caller_from_user(uid_t user, const char *group, struct caller *caller, struct error *err);

/* Makes the owner's key if there is none, or with `replace` in any case, and appends it to `key`. */
MUST_USE bool caller_make_owner_key(struct store *store, bool replace, struct buffer *key, struct error *err);
