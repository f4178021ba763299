/* Visiting what is below a folder: sorted by name, a folder before its contents. Only the root is followed if
 * it is a link, and what vanishes meanwhile is passed over. */
#pragma once

#include <sys/stat.h>

#include "guest/failure.h"

struct walk_item {
    int folder; /* with `name`, for the *at calls */
    const char *name;
    const char *relative; /* to the root; longer than MESSAGE_MAX_PATH fails the walk */
    const char *absolute; /* for messages */
    struct stat status;
};

struct walk {
    const char *root;
    uint32_t depth;    /* 1 is the root's own contents */
    const char *after; /* If not NULL, a relative path: only what sorts after it is visited. */
    bool lenient;      /* A subfolder that may not be read counts as empty. */
    bool (*visit)(struct walk *walk, const struct walk_item *item, struct failure *failure);
    /* If not NULL, called for a subfolder after its contents. */
    bool (*leave)(struct walk *walk, const struct walk_item *item, struct failure *failure);
    void *context;
    bool stopped; /* Setting it ends the walk with success. */
};

MUST_USE bool walk_run(struct walk *walk, struct failure *failure);
