#include "base/buffer.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

struct bytes bytes_of_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

bool bytes_contain(struct bytes bytes, const char *text)
{
    return bytes.length > 0 && memmem(bytes.data, bytes.length, text, strlen(text)) != NULL;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->block);
    *buffer = (struct buffer){0};
}

struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){(const uint8_t *)buffer_text(buffer), buffer->length};
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? (const char *)buffer->data : "";
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t length)
{
    if (length > SIZE_MAX / 4 - buffer->length)
        abort();
    size_t needed = buffer->length + length + 1;
    size_t dropped = buffer->block ? (size_t)(buffer->data - buffer->block) : 0;
    if (buffer->block && dropped + needed <= buffer->capacity)
        return buffer->data + buffer->length;

    if (dropped > 0)
        memmove(buffer->block, buffer->data, buffer->length);
    /* Leaving as much room again as is in use keeps the cost of moving linear. */
    if (needed + buffer->length > buffer->capacity || !buffer->block) {
        buffer->capacity = MAX(needed + buffer->length, 128);
        buffer->block = memory_resize(buffer->block, buffer->capacity, 1);
    }
    buffer->data = buffer->block;
    buffer->data[buffer->length] = '\0';
    return buffer->data + buffer->length;
}

void buffer_commit(struct buffer *buffer, size_t length)
{
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_drop(struct buffer *buffer, size_t length)
{
    if (length >= buffer->length) {
        buffer_clear(buffer);
        return;
    }
    buffer->data += length;
    buffer->length -= length;
}

void buffer_clear(struct buffer *buffer)
{
    buffer->data = buffer->block;
    buffer->length = 0;
    if (buffer->data)
        buffer->data[0] = '\0';
}

void buffer_put(struct buffer *buffer, const void *data, size_t length)
{
    if (length == 0)
        return;
    memcpy(buffer_reserve(buffer, length), data, length);
    buffer_commit(buffer, length);
}

void buffer_put_text(struct buffer *buffer, const char *text)
{
    buffer_put(buffer, text, strlen(text));
}

void buffer_put_format(struct buffer *buffer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    buffer_put(buffer, text, (size_t)length);
    free(text);
}

void buffer_put_u8(struct buffer *buffer, uint8_t value)
{
    buffer_put(buffer, &value, sizeof(value));
}

void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
    value = htobe32(value);
    buffer_put(buffer, &value, sizeof(value));
}

void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
    value = htobe64(value);
    buffer_put(buffer, &value, sizeof(value));
}

void buffer_put_string(struct buffer *buffer, const char *text)
{
    struct bytes bytes = bytes_of_text(text ? text : "");
    buffer_put_u32(buffer, (uint32_t)bytes.length);
    buffer_put(buffer, bytes.data, bytes.length + 1);
}

struct bytes reader_bytes(struct reader *reader, size_t length)
{
    if (length > reader->rest.length)
        reader->failed = true;
    if (reader->failed || length == 0)
        return bytes_of_text("");
    struct bytes taken = {reader->rest.data, length};
    reader->rest.data += length;
    reader->rest.length -= length;
    return taken;
}

static uint64_t reader_number(struct reader *reader, size_t size)
{
    struct bytes bytes = reader_bytes(reader, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.length; i++)
        value = value << 8 | bytes.data[i];
    return value;
}

uint8_t reader_u8(struct reader *reader)
{
    return (uint8_t)reader_number(reader, 1);
}

uint32_t reader_u32(struct reader *reader)
{
    return (uint32_t)reader_number(reader, 4);
}

uint64_t reader_u64(struct reader *reader)
{
    return reader_number(reader, 8);
}

const char *reader_string(struct reader *reader, size_t max_length)
{
    size_t length = reader_u32(reader);
    struct bytes bytes = reader_bytes(reader, length + 1);
    if (reader->failed || length > max_length
        || memchr(bytes.data, '\0', bytes.length) != bytes.data + length) {
        reader->failed = true;
        return "";
    }
    return (const char *)bytes.data;
}
