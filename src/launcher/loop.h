/* Loop devices, numbered in a range of Sandpen's own so that the host's are never touched. Making or removing
 * one is slow, so an unbound one stays for the next sandbox until loop_sweep. */
#pragma once

#include "base/error.h"

struct loop {
    int fd;
    char path[32];
};

/* Binds a device to `file`, trying the one numbered `preferred` first. It unbinds itself once it is closed
 * and unmounted. */
MUST_USE bool loop_attach(int file, unsigned preferred, struct loop *loop, struct error *err);
/* Turns to direct I/O, so that the host does not cache a second copy of the sandbox's files. This waits for
 * the host's disk, as every read and write does from then on, which would double the time a sandbox takes to
 * start. */
void loop_bypass_cache(const struct loop *loop, int file);
/* Removes the devices that are not in use. The caller must have no other children. */
void loop_sweep(void);
