/* A conversation's files. They are rows in the database, sealed with its key, and are on no file system: so
 * nothing can execute them, and a box sees them only through the tools that it was granted. */
#pragma once

#include "agents/conversation.h"

#define WORKSPACE "/workspace"
#define WORKSPACE_MAX_PATH 1024
#define WORKSPACE_MAX_FILE MIB
#define WORKSPACE_MAX_FILES 1000
#define WORKSPACE_MAX_BYTES (64 * MIB)

/* Appends the path in its one absolute spelling, which is "" for the root. A relative one is under WORKSPACE.
 */
MUST_USE bool workspace_resolve(const char *path, struct buffer *resolved, struct error *err);

/* These take resolved paths. */
MUST_USE bool workspace_read(struct agents *all, const struct conversation *conversation, const char *path,
                             struct buffer *content, struct error *err);
MUST_USE bool workspace_write(struct agents *all, const struct conversation *conversation, const char *path,
                              struct bytes content, struct error *err);
/* A new object: the size of each path. */
json_t *workspace_list(struct agents *all, const struct conversation *conversation, struct error *err);
