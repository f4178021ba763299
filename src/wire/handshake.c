#include "wire/handshake.h"

#include <string.h>
#include <sys/param.h>

/* A greeting and its answer have one shape, which no version may change: the magic, the nonce and two u32.
 * The answer's second number is zero. */
static const char magic[] = "sandpen door";
#define MAGIC_LENGTH (sizeof(magic) - 1)
#define TAIL_LENGTH (2 * sizeof(uint32_t) + 1)

struct greeting {
    uint64_t nonce;
    uint32_t first;
    uint32_t second;
};

static void put_greeting(struct buffer *out, enum frame_type type, struct greeting greeting)
{
    AUTO_BUFFER payload = {0};
    buffer_put(&payload, magic, MAGIC_LENGTH);
    buffer_put_u64(&payload, greeting.nonce);
    buffer_put_u32(&payload, greeting.first);
    buffer_put_u32(&payload, greeting.second);
    frame_put(out, 0, (uint8_t)type, buffer_bytes(&payload));
}

/* Takes the next greeting of this type out of `input`, and whatever came before it. */
static bool find_greeting(struct buffer *input, enum frame_type type, struct greeting *greeting)
{
    AUTO_BUFFER sample = {0};
    put_greeting(&sample, type, (struct greeting){0});
    size_t fixed = sample.length - sizeof(uint64_t) - TAIL_LENGTH;

    while (input->length >= sample.length) {
        const uint8_t *start = memmem(input->data, input->length, sample.data, fixed);
        buffer_drop(input, start ? (size_t)(start - input->data) : input->length - fixed);
        struct frame frame;
        enum frame_status status = start ? frame_parse(buffer_bytes(input), &frame) : FRAME_PARTIAL;
        if (status == FRAME_PARTIAL)
            return false;
        if (status == FRAME_INVALID) {
            buffer_drop(input, 1);
            continue;
        }
        struct reader reader = {.rest = frame.payload};
        reader_bytes(&reader, MAGIC_LENGTH);
        greeting->nonce = reader_u64(&reader);
        greeting->first = reader_u32(&reader);
        greeting->second = reader_u32(&reader);
        buffer_drop(input, frame_size(&frame));
        return true;
    }
    return false;
}

void handshake_put_hello(struct buffer *out, uint64_t nonce, bool fresh)
{
    if (!fresh) {
        memset(buffer_reserve(out, FRAME_MAX_SIZE), 0, FRAME_MAX_SIZE);
        buffer_commit(out, FRAME_MAX_SIZE);
    }
    put_greeting(out, FRAME_HELLO, (struct greeting){nonce, DOOR_VERSION_OLDEST, DOOR_VERSION_NEWEST});
}

bool handshake_find_welcome(struct buffer *input, uint64_t nonce, uint32_t *version)
{
    struct greeting welcome;
    while (find_greeting(input, FRAME_WELCOME, &welcome)) {
        if (welcome.nonce == nonce) {
            *version = welcome.first;
            return true;
        }
    }
    return false;
}

bool handshake_answer_hello(struct buffer *input, struct buffer *out)
{
    struct greeting hello;
    if (!find_greeting(input, FRAME_HELLO, &hello))
        return false;
    bool shared = hello.first <= DOOR_VERSION_NEWEST && DOOR_VERSION_NEWEST <= hello.second;
    put_greeting(out, FRAME_WELCOME, (struct greeting){hello.nonce, shared ? DOOR_VERSION_NEWEST : 0, 0});
    return true;
}
