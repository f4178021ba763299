/* The `microvm` kind of isolation: a kernel of its own, under QEMU. docs/isolation.md describes it. */
#pragma once

#include "launcher/isolation.h"

extern const struct isolation microvm_isolation;
