#include "sandbox/capture.h"

#include <inttypes.h>

#include "base/memory.h"

#define MAX_CONTINUATION 3

void capture_free(struct capture *capture)
{
    buffer_free(&capture->head);
    buffer_free(&capture->tail);
}

void capture_put(struct capture *capture, struct bytes data)
{
    capture->total += data.length;
    size_t head_limit = capture->limit / 2, tail_limit = capture->limit - head_limit;
    struct reader reader = {data};
    struct bytes head = reader_bytes(&reader, MIN(data.length, head_limit - capture->head.length));
    buffer_put(&capture->head, head.data, head.length);
    buffer_put(&capture->tail, reader.rest.data, reader.rest.length);
    if (capture->tail.length > tail_limit)
        buffer_drop(&capture->tail, capture->tail.length - tail_limit);
}

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The length of the character that was cut short at the end of `bytes`. */
static size_t unfinished_length(struct bytes bytes)
{
    for (size_t back = 1; back <= MIN(bytes.length, MAX_CONTINUATION); back++) {
        uint8_t byte = bytes.data[bytes.length - back];
        if (!is_continuation(byte)) {
            size_t needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
            return needed > back ? back : 0;
        }
    }
    return 0;
}

uint64_t capture_render(const struct capture *capture, struct buffer *out)
{
    struct bytes head = buffer_bytes(&capture->head), tail = buffer_bytes(&capture->tail);
    if (capture->total > capture->limit) {
        head.length -= unfinished_length(head);
        for (int i = 0; i < MAX_CONTINUATION && tail.length > 0 && is_continuation(*tail.data); i++)
            tail = (struct bytes){tail.data + 1, tail.length - 1};
    }
    uint64_t omitted = capture->total - head.length - tail.length;
    buffer_put(out, head.data, head.length);
    if (omitted > 0)
        buffer_put_format(out, "\n[... %" PRIu64 " bytes omitted ...]\n", omitted);
    buffer_put(out, tail.data, tail.length);
    return omitted;
}
