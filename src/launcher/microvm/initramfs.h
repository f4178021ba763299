/* A guest's first file system: sandpen-init, and the modules that came with its kernel. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* `out` must be empty. */
MUST_USE bool initramfs_put(struct buffer *out, uint64_t kernel, struct error *err);
