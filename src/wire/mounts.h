/* Where a sandbox's volumes appear, in the order of launch_request.volumes. Only a process that is already
 * inside the sandbox's root reads these paths: a microVM's sandpen-init, or a container's first process. */
#pragma once

#include "wire/launch.h"

#define MOUNTS_MAX_PATH 255
#define MOUNTS_MAX_SIZE (4 * KIB)

struct mounts {
    size_t count;
    struct {
        const char *path;
        bool writable;
    } at[LAUNCH_MAX_VOLUMES];
};

void mounts_put(struct buffer *out, const struct mounts *mounts);
/* The paths point into `payload`, and each is absolute. */
MUST_USE bool mounts_get(struct bytes payload, struct mounts *mounts);
/* The folder at one of those paths, made if need be; or -1 with errno. Links are followed, except those of
 * /proc that could lead out of the root. */
int mounts_open_folder(const char *path);
