/* What microVMs need of the host, and digests that tell when it has changed. They guard against accidents,
 * not against an attacker. */
#pragma once

#include "base/error.h"
#include "launcher/microvm/plan.h"

/* Once, in the launcher. */
MUST_USE bool host_prepare(struct error *err);

/* Passing only makes a test boot worth trying. */
MUST_USE bool host_check_kvm(struct error *err);
MUST_USE bool host_check_shape(const struct shape *shape, struct error *err);

/* Of the processor's model and features, which a running guest relies on. */
uint64_t host_processor_digest(void);
/* Of that, the host's kernel, QEMU, sandpen-init and the guest's kernel. */
uint64_t host_software_digest(uint64_t kernel);
/* Of all that, and of this boot of the host. */
uint64_t host_boot_digest(uint64_t kernel);

/* The rate of the time stamp counter. Measuring it takes a moment. */
unsigned host_counter_khz(void);
