#include "launcher/container/protobuf.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
};

struct value {
    uint64_t number;
    struct bytes bytes;
};

static void put_varint(struct buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_put_u8(out, (uint8_t)(value | 0x80));
    buffer_put_u8(out, (uint8_t)value);
}

void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value)
{
    put_varint(out, field << 3 | WIRE_VARINT);
    put_varint(out, value);
}

void protobuf_put_bytes(struct buffer *out, unsigned field, struct bytes value)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, value.length);
    buffer_put(out, value.data, value.length);
}

static uint64_t read_varint(struct reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = reader_u8(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader->failed = true;
    return 0;
}

static struct value find(struct bytes message, unsigned field)
{
    for (struct reader reader = {message}; reader.rest.length > 0;) {
        uint64_t tag = read_varint(&reader);
        struct value value = {read_varint(&reader), bytes_of_text("")};
        if ((tag & 7) == WIRE_BYTES)
            value = (struct value){0, reader_bytes(&reader, value.number)};
        else if ((tag & 7) != WIRE_VARINT)
            break;
        if (reader.failed)
            break;
        if (tag >> 3 == field)
            return value;
    }
    return (struct value){0, bytes_of_text("")};
}

uint64_t protobuf_number(struct bytes message, unsigned field)
{
    return find(message, field).number;
}

struct bytes protobuf_bytes(struct bytes message, unsigned field)
{
    return find(message, field).bytes;
}
