/* A growing queue of bytes, and a bounds-checked reader. Integers are big-endian. */
#pragma once

#include "base/auto.h"

/* Bytes that belong to someone else. */
struct bytes {
    const uint8_t *data;
    size_t length;
};

/* Zero is an empty buffer. Whoever fills one from outside input checks its own limit first. */
struct buffer {
    uint8_t *data; /* The first byte not yet dropped. A NUL follows the last. */
    size_t length;
    uint8_t *block;
    size_t capacity;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free))) struct buffer

struct bytes bytes_of_text(const char *text);
bool bytes_contain(struct bytes bytes, const char *text);

/* Empties the buffer and gives its memory back. It can be used again. */
void buffer_free(struct buffer *buffer);
struct bytes buffer_bytes(const struct buffer *buffer);
/* Never NULL. Valid until the buffer changes. */
const char *buffer_text(const struct buffer *buffer);

/* Room for `length` more bytes, of which buffer_commit then keeps some. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);
/* Removes bytes from the front. */
void buffer_drop(struct buffer *buffer, size_t length);
void buffer_clear(struct buffer *buffer);

void buffer_put(struct buffer *buffer, const void *data, size_t length);
void buffer_put_text(struct buffer *buffer, const char *text);
void buffer_put_format(struct buffer *buffer, const char *format, ...) PRINTF(2);
void buffer_put_u8(struct buffer *buffer, uint8_t value);
void buffer_put_u32(struct buffer *buffer, uint32_t value);
void buffer_put_u64(struct buffer *buffer, uint64_t value);
/* A 32-bit length, the bytes, and a NUL. NULL is put as "". */
void buffer_put_string(struct buffer *buffer, const char *text);

/* A read past the end, or of a malformed string, gives zero or "" and sets `failed` for good, so a decoder
 * reads all its fields and checks once. */
struct reader {
    struct bytes rest;
    bool failed;
};

struct bytes reader_bytes(struct reader *reader, size_t length);
uint8_t reader_u8(struct reader *reader);
uint32_t reader_u32(struct reader *reader);
uint64_t reader_u64(struct reader *reader);
/* Points into the input. Holds no NUL and is at most `max_length` long. */
const char *reader_string(struct reader *reader, size_t max_length);
