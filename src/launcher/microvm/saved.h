/* A saved machine, in one sparse file:
 *
 *     the guest's memory | its devices' state, as QEMU migrates it | a footer that says what it needs
 *
 * Any number of copies can run from one. They share the memory that they have not changed, and each can be
 * saved in turn. The file holds no disk: whoever saves a guest that has mounted one copies that while it is
 * stopped. */
#pragma once

#include "launcher/microvm/qemu.h"

/* Of the file's layout, and of the machine that arguments.c and shape_ram_bytes describe. */
#define SAVED_VERSION 2

/* Stops the guest and writes it to `file`, which is empty, with no flush. The time grows with the memory that
 * the guest has used, not with its size. Whether or not this succeeds, saved_resume lets the guest run on. */
MUST_USE bool saved_write(struct qemu *qemu, int file, struct error *err);
MUST_USE bool saved_resume(struct qemu *qemu, struct error *err);

/* Runs a copy of plan->saved, which must not change for as long as the copy lives. Fails with ERROR_CONFLICT
 * if it does not suit the plan or this host. The copy needs REQUEST_REFRESH before anything else. */
MUST_USE bool saved_restore(const struct qemu_plan *plan, struct qemu *qemu, struct error *err);
