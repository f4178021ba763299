/* Whatever a door holds, a frame reads back as it was written, and a new handshake gets through. */
#include <string.h>

#include "wire/handshake.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_frames(struct bytes input)
{
    size_t credit = 0;
    struct reader reader = {.rest = input};
    for (struct frame frame; frame_parse(reader.rest, &frame) == FRAME_WHOLE;) {
        AUTO_BUFFER again = {0};
        frame_put(&again, frame.stream, frame.type, frame.payload);
        struct bytes taken = reader_bytes(&reader, frame_size(&frame));
        if (taken.length != again.length || memcmp(taken.data, again.data, again.length) != 0)
            abort();
        if (frame_apply_credit(&frame, &credit) && credit > DOOR_WINDOW)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_frames((struct bytes){data, size});

    /* Unlike a constant, this is a nonce that the fuzzer cannot learn and put into its input. */
    uint64_t nonce = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        nonce = (nonce ^ data[i]) * 0x100000001b3;

    AUTO_BUFFER to_guest = {0};
    AUTO_BUFFER to_host = {0};
    buffer_put(&to_guest, data, size);
    buffer_put(&to_host, data, size);
    handshake_put_hello(&to_guest, nonce, false);
    while (handshake_answer_hello(&to_guest, &to_host))
        continue;
    uint32_t version;
    if (!handshake_find_welcome(&to_host, nonce, &version) || version != DOOR_VERSION_NEWEST)
        abort();
    return 0;
}
