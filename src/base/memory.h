/* Allocation that cannot return NULL. Every size is bounded before it gets here, so a failure means that the
 * process is out of memory, and it aborts. */
#pragma once

#include <sys/param.h>

#include "base/auto.h"

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *pointer, size_t count, size_t size);

/* A copy with a NUL after it. */
__attribute__((returns_nonnull)) char *memory_copy(const void *data, size_t length);
__attribute__((returns_nonnull)) char *memory_format(const char *format, ...) PRINTF(1);
