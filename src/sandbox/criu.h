/* CRIU, which saves the memory of containers. */
#pragma once

#include "sandbox/image.h"

/* Succeeds if a container's memory can be saved and restored here. It needs an image that is built. */
MUST_USE bool criu_check(struct sandboxes *all, const struct caller *caller, const struct patience *patience,
                         struct error *err);
/* Fetches Sandpen's own copy, unless it has one. That is then used in place of the host's. */
MUST_USE bool criu_install(struct sandboxes *all, const struct caller *caller,
                           const struct image_progress *progress, const struct patience *patience,
                           struct error *err);
