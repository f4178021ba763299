#include "wire/frame.h"

void frame_put(struct buffer *out, uint32_t stream, uint8_t type, struct bytes payload)
{
    if (payload.length > FRAME_MAX_PAYLOAD)
        abort();
    buffer_reserve(out, payload.length + FRAME_OVERHEAD);
    buffer_put_u32(out, (uint32_t)payload.length);
    buffer_put_u32(out, stream);
    buffer_put_u8(out, type);
    buffer_put(out, payload.data, payload.length);
    buffer_put_u8(out, FRAME_TRAILER);
}

void frame_put_credit(struct buffer *out, uint32_t stream, size_t amount)
{
    AUTO_BUFFER payload = {0};
    buffer_put_u32(&payload, (uint32_t)amount);
    frame_put(out, stream, FRAME_CREDIT, buffer_bytes(&payload));
}

bool frame_apply_credit(const struct frame *frame, size_t *credit)
{
    struct reader reader = {.rest = frame->payload};
    size_t amount = reader_u32(&reader);
    if (reader.failed || amount > DOOR_WINDOW - *credit)
        return false;
    *credit += amount;
    return true;
}

enum frame_status frame_parse(struct bytes input, struct frame *frame)
{
    struct reader reader = {.rest = input};
    size_t length = reader_u32(&reader);
    uint32_t stream = reader_u32(&reader);
    uint8_t type = reader_u8(&reader);
    if (reader.failed)
        return FRAME_PARTIAL;
    if (length > FRAME_MAX_PAYLOAD || type == 0)
        return FRAME_INVALID;

    struct bytes payload = reader_bytes(&reader, length);
    uint8_t trailer = reader_u8(&reader);
    if (reader.failed)
        return FRAME_PARTIAL;
    if (trailer != FRAME_TRAILER)
        return FRAME_INVALID;
    *frame = (struct frame){stream, type, payload};
    return FRAME_WHOLE;
}

size_t frame_size(const struct frame *frame)
{
    return frame->payload.length + FRAME_OVERHEAD;
}
