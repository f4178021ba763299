#include "wire/machine.h"

#include <string.h>

void machine_put_refresh(struct buffer *out, const struct machine_refresh *refresh)
{
    buffer_put_string(out, refresh->name);
    buffer_put_u64(out, (uint64_t)refresh->now);
    buffer_put_u32(out, refresh->max_processes);
    buffer_put(out, refresh->entropy, sizeof(refresh->entropy));
}

bool machine_get_refresh(struct bytes payload, struct machine_refresh *refresh)
{
    struct reader reader = {payload};
    struct machine_refresh got = {.name = reader_string(&reader, MACHINE_MAX_NAME)};
    got.now = (int64_t)reader_u64(&reader);
    got.max_processes = reader_u32(&reader);
    struct bytes entropy = reader_bytes(&reader, sizeof(got.entropy));
    if (reader.failed || !*got.name || got.now < 0)
        return false;
    memcpy(got.entropy, entropy.data, sizeof(got.entropy));
    *refresh = got;
    return true;
}

void machine_put_gauges(struct buffer *out, const struct machine_gauges *gauges)
{
    buffer_put_u64(out, gauges->processes);
    buffer_put_u64(out, gauges->memory_kills);
    buffer_put_u64(out, gauges->refused_forks);
    buffer_put_u64(out, gauges->disk_free_bytes);
    buffer_put_u64(out, gauges->shared_free_bytes);
}

bool machine_get_gauges(struct bytes payload, struct machine_gauges *gauges)
{
    struct reader reader = {payload};
    struct machine_gauges got = {.processes = reader_u64(&reader)};
    got.memory_kills = reader_u64(&reader);
    got.refused_forks = reader_u64(&reader);
    got.disk_free_bytes = reader_u64(&reader);
    got.shared_free_bytes = reader_u64(&reader);
    if (reader.failed
        || (got.processes | got.memory_kills | got.refused_forks | got.disk_free_bytes) > INT64_MAX)
        return false;
    *gauges = got;
    return true;
}
