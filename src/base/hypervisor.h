/* What microVMs need of the host that can be seen without booting one. The launcher and `doctor` both ask. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define HYPERVISOR_QEMU "/usr/bin/qemu-system-x86_64"
#define HYPERVISOR_BLOCK_MAKER "/usr/bin/mkfs.erofs"

/* Appends the lines of /proc/cpuinfo that give the first processor's model and features. */
MUST_USE bool hypervisor_describe_processor(struct buffer *description, struct error *err);

/* These fail with ERROR_ISOLATION_UNAVAILABLE. Passing the second only makes a test boot worth trying. */
MUST_USE bool hypervisor_check_tools(struct error *err);
MUST_USE bool hypervisor_check_kvm(struct bytes processor, struct error *err);
