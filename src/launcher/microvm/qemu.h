/* One QEMU process, in its cage. */
#pragma once

#include <sys/types.h>

#include "launcher/microvm/monitor.h"
#include "launcher/microvm/plan.h"
#include "wire/launch.h"

struct qemu {
    struct shape shape;
    pid_t pid;
    int process; /* a pidfd */
    int door;
    int output;        /* what it prints, and the console of a guest that boots */
    int base;          /* The saved machine that its memory began as, or -1. */
    uintptr_t address; /* of the guest's memory, in its address space */
    struct monitor monitor;
};

#define QEMU_NONE {.process = -1, .door = -1, .output = -1, .base = -1, .monitor.fd = -1}
#define AUTO_QEMU __attribute__((cleanup(qemu_end))) struct qemu

/* Turns what a sandbox may use into what the cgroup of its QEMU must allow. */
void qemu_raise_ceilings(struct launch_request *ceilings);
/* Leaves the guest stopped, before its first instruction or awaiting its devices' state, and QEMU's root
 * empty. `qemu` begins as QEMU_NONE, and needs qemu_end even after a failure. */
MUST_USE bool qemu_start(const struct qemu_plan *plan, struct qemu *qemu, struct error *err);
/* Starts a new guest, and returns once sandpen-init is ready to be saved. */
MUST_USE bool qemu_boot(const struct qemu_plan *plan, int64_t patience_ms, struct qemu *qemu,
                        struct error *err);
/* Adds what QEMU has printed to the error. False. */
bool qemu_explain(const struct qemu *qemu, struct error *err);
/* Returns once the process has gone, unless the caller has taken `process`. */
void qemu_end(struct qemu *qemu);
