/* The payloads of REQUEST_REFRESH, and of the answer to REQUEST_GAUGES. */
#pragma once

#include "base/buffer.h"

#define MACHINE_ENTROPY_SIZE 32
#define MACHINE_MAX_NAME 64
#define MACHINE_SHARED_MEMORY "/dev/shm"

struct machine_refresh {
    const char *name;
    int64_t now; /* clock_wall */
    uint32_t max_processes;
    uint8_t entropy[MACHINE_ENTROPY_SIZE];
};

/* What only the guest can count. They explain a command's failure, and limit nothing. The first three are 0
 * where the host counts them. */
struct machine_gauges {
    uint64_t processes;
    uint64_t memory_kills;
    uint64_t refused_forks;
    uint64_t disk_free_bytes;
    uint64_t shared_free_bytes; /* in MACHINE_SHARED_MEMORY */
};

void machine_put_refresh(struct buffer *out, const struct machine_refresh *refresh);
void machine_put_gauges(struct buffer *out, const struct machine_gauges *gauges);
/* Each is false for a payload that is short, or has a field out of range. */
MUST_USE bool machine_get_refresh(struct bytes payload, struct machine_refresh *refresh);
MUST_USE bool machine_get_gauges(struct bytes payload, struct machine_gauges *gauges);
