#include "cells/message.h"

enum frame_status hub_message_parse(struct bytes input, struct hub_message *message, size_t *size)
{
    struct reader reader = {input};
    uint32_t length = reader_u32(&reader);
    if (length > HUB_MAX_PAYLOAD)
        return FRAME_INVALID;
    uint8_t type = reader_u8(&reader);
    struct bytes payload = reader_bytes(&reader, length);
    if (reader.failed)
        return FRAME_PARTIAL;
    *message = (struct hub_message){type, payload};
    *size = input.length - reader.rest.length;
    return FRAME_WHOLE;
}
