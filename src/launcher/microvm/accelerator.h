/* Whether guests run under KVM, are emulated, or cannot run. */
#pragma once

#include "launcher/process.h"

struct accelerator {
    bool emulated;
    uint64_t kernel; /* the image that guests boot */
};

/* Fetches the kernel if that is missing, which `listener` hears of if it is not NULL. KVM is chosen only once
 * a guest has booted under it. Fails with ERROR_ISOLATION_UNAVAILABLE. */
MUST_USE bool accelerator_choose(bool may_emulate, process_listener *listener, void *context,
                                 struct accelerator *accelerator, struct error *err);

/* The result of `trial`, which is run only if the file at `path` holds none for this `host`. */
typedef bool accelerator_trial(uint64_t kernel, struct error *err);
MUST_USE bool accelerator_recall(const char *path, uint64_t host, accelerator_trial *trial, uint64_t kernel,
                                 struct error *err);
