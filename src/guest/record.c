#include "guest/record.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

struct record *record_new(void)
{
    void *memory =
        mmap(NULL, sizeof(struct record), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void record_free(struct record *record)
{
    if (record)
        munmap(record, sizeof(*record));
}

void record_share(struct record *record, bool shared)
{
    madvise(record, sizeof(*record), shared ? MADV_DOFORK : MADV_DONTFORK);
}

static bool is_stderr(const struct record *record, size_t place)
{
    return record->is_stderr[place / 8] >> (place % 8) & 1;
}

static void mark(struct record *record, size_t place, size_t end, bool value)
{
    while (place < end) {
        size_t whole_bytes = place % 8 == 0 ? (end - place) / 8 : 0;
        if (whole_bytes > 0)
            memset(&record->is_stderr[place / 8], value ? 0xff : 0, whole_bytes);
        else if (is_stderr(record, place) != value)
            record->is_stderr[place / 8] ^= (uint8_t)(1U << place % 8);
        place += MAX(whole_bytes * 8, 1);
    }
}

void record_append(struct record *record, uint8_t channel, struct bytes data)
{
    for (size_t done = 0; done < data.length;) {
        size_t place = record->total % RECORD_SIZE;
        size_t length = MIN(data.length - done, RECORD_SIZE - place);
        memcpy(&record->ring[place], data.data + done, length);
        mark(record, place, place + length, channel == OUTPUT_STDERR);
        record->total += length;
        done += length;
    }
}

bool record_read(const struct record *record, uint64_t offset, struct message_output *output)
{
    if (offset >= record->total)
        return false;
    if (record->total - offset > RECORD_SIZE)
        offset = record->total - RECORD_SIZE;
    size_t place = offset % RECORD_SIZE;
    size_t limit = MIN(MIN(record->total - offset, RECORD_SIZE - place), MESSAGE_MAX_DATA);
    bool value = is_stderr(record, place);
    size_t length = 1;
    while (length < limit && is_stderr(record, place + length) == value)
        length++;
    *output = (struct message_output){
        value ? OUTPUT_STDERR : OUTPUT_STDOUT, offset, {&record->ring[place], length}};
    return true;
}
