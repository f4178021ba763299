#include "base/text.h"

#include <ctype.h>
#include <string.h>

bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_parse_number(const char *text, unsigned base, uint64_t max, uint64_t *value)
{
    uint64_t number = 0;
    do {
        unsigned digit = (unsigned)(*text - '0');
        if (digit >= base || digit > max || number > (max - digit) / base)
            return false;
        number = number * base + digit;
    } while (*++text);
    *value = number;
    return true;
}

bool text_find_number(const char *lines, const char *key, uint64_t *value)
{
    size_t length = strlen(key);
    for (const char *line = lines; *line; line += strspn(line, "\n")) {
        if (strncmp(line, key, length) == 0 && isblank((unsigned char)line[length])) {
            char *end;
            *value = strtoull(line + length, &end, 10);
            return end != line + length;
        }
        line += strcspn(line, "\n");
    }
    return false;
}

/* The Unicode Standard, table 3-7. */
size_t text_character_length(struct bytes bytes)
{
    if (bytes.length == 0)
        return 0;
    uint8_t first = bytes.data[0];
    if (first < 0x80)
        return 1;
    size_t length = 2U + (first >= 0xe0) + (first >= 0xf0);
    if (first < 0xc2 || first > 0xf4 || bytes.length < length)
        return 0;
    for (size_t i = 1; i < length; i++)
        if ((bytes.data[i] & 0xc0) != 0x80)
            return 0;
    uint8_t second = bytes.data[1];
    bool overlong = (first == 0xe0 && second < 0xa0) || (first == 0xf0 && second < 0x90);
    bool not_a_character = (first == 0xed && second > 0x9f) || (first == 0xf4 && second > 0x8f);
    return overlong || not_a_character ? 0 : length;
}

static struct bytes after(struct bytes bytes, size_t offset)
{
    return (struct bytes){bytes.data + offset, bytes.length - offset};
}

static size_t utf8_prefix_length(struct bytes bytes)
{
    size_t done = 0;
    while (done < bytes.length) {
        size_t length = text_character_length(after(bytes, done));
        if (length == 0)
            break;
        done += length;
    }
    return done;
}

bool text_is_utf8(struct bytes bytes)
{
    return utf8_prefix_length(bytes) == bytes.length;
}

void text_put_utf8(struct buffer *out, struct bytes bytes)
{
    while (bytes.length > 0) {
        size_t good = utf8_prefix_length(bytes);
        buffer_put(out, bytes.data, good);
        if (good == bytes.length)
            return;
        buffer_put_text(out, "\xef\xbf\xbd");
        bytes = after(bytes, good + 1);
    }
}

uint32_t text_code_point(struct bytes character)
{
    uint32_t point = character.data[0] & (character.length == 1 ? 0xffU : 0x7fU >> character.length);
    for (size_t i = 1; i < character.length; i++)
        point = point << 6 | (character.data[i] & 0x3fU);
    return point;
}

static bool is_printable(uint32_t point)
{
    bool control = point < 0x20 || (point >= 0x7f && point <= 0x9f);
    bool breaks_or_reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    /* Tags spell ASCII that a model reads and a person does not see. */
    bool tag = point >= 0xe0000 && point <= 0xe007f;
    return !control && !breaks_or_reorders && !tag;
}

void text_put_printable(struct buffer *out, struct bytes bytes)
{
    while (bytes.length > 0) {
        size_t length = text_character_length(bytes);
        if (length > 0 && is_printable(text_code_point((struct bytes){bytes.data, length}))) {
            buffer_put(out, bytes.data, length);
        } else {
            buffer_put_format(out, "\\x%02x", bytes.data[0]);
            length = 1;
        }
        bytes = after(bytes, length);
    }
}

void text_put_percent_encoded(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        uint8_t byte = (uint8_t)*text;
        if (byte < 0x80 && (isalnum(byte) || strchr("-._~/", byte)))
            buffer_put_u8(out, byte);
        else
            buffer_put_format(out, "%%%02X", byte);
    }
}

bool text_put_percent_decoded(struct buffer *out, struct bytes encoded, bool plus_is_space)
{
    for (size_t i = 0; i < encoded.length; i++) {
        uint8_t byte = encoded.data[i];
        if (byte == '%') {
            if (encoded.length - i < 3 || !isxdigit(encoded.data[i + 1]) || !isxdigit(encoded.data[i + 2]))
                return false;
            char digits[] = {(char)encoded.data[i + 1], (char)encoded.data[i + 2], '\0'};
            byte = (uint8_t)strtoul(digits, NULL, 16);
            i += 2;
        } else if (byte == '+' && plus_is_space) {
            byte = ' ';
        }
        if (byte == '\0')
            return false;
        buffer_put_u8(out, byte);
    }
    return true;
}
