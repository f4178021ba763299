/* The images that sandboxes start from. The launcher holds and builds them. */
#pragma once

#include "sandbox/sandbox.h"

MUST_USE bool image_list(struct sandboxes *all, void (*visit)(const char *name, bool built, void *context),
                         void *context, struct error *err);

struct image_progress {
    /* A step is for users to follow; the other lines are the builder's log. */
    void (*show)(bool step, const char *text, void *context);
    void *context;
};

/* Builds an image unless it is built. `progress` may be NULL. The build goes on if the caller gives up. */
MUST_USE bool image_build(struct sandboxes *all, const char *name, const struct image_progress *progress,
                          uint64_t *id, const struct patience *patience, struct error *err);
MUST_USE bool image_resolve(struct sandboxes *all, const char *name, bool build, uint64_t *id,
                            const struct patience *patience, struct error *err);
/* Makes a request that the launcher answers as it does a build. */
MUST_USE bool image_follow(struct sandboxes *all, const struct launch_request *request,
                           const struct image_progress *progress, uint64_t *id,
                           const struct patience *patience, struct error *err);
