#include "api/value.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/clock.h"
#include "base/id.h"
#include "base/memory.h"
#include "base/text.h"

json_t *value_bytes(struct bytes bytes)
{
    AUTO_BUFFER text = {0};
    text_put_utf8(&text, bytes);
    return json_stringn_nocheck(buffer_text(&text), text.length);
}

json_t *value_text(const char *text)
{
    return value_bytes(bytes_of_text(text));
}

json_t *value_text_or_null(const char *text)
{
    return text && *text ? value_text(text) : json_null();
}

json_t *value_base64(struct bytes bytes)
{
    AUTO_FREE uint8_t *text = memory_resize(NULL, bytes.length / 3 + 2, 4);
    int length = EVP_EncodeBlock(text, bytes.data, (int)bytes.length);
    return json_stringn_nocheck((char *)text, (size_t)length);
}

json_t *value_id(const char *prefix, uint64_t id)
{
    return json_string(id_text(prefix, id).text);
}

json_t *value_time(int64_t wall)
{
    char text[CLOCK_TEXT_SIZE];
    return json_string(clock_format(wall, text));
}

json_t *value_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

/* OpenSSL skips blanks at the ends and reads "=" anywhere as zero, so the text is checked first. */
bool value_decode_base64(struct bytes text, struct buffer *out)
{
    size_t padding = 0;
    while (padding < 2 && padding < text.length && text.data[text.length - 1 - padding] == '=')
        padding++;
    for (size_t i = 0; i < text.length - padding; i++)
        if (text.data[i] <= ' ' || text.data[i] == '=' || text.data[i] == '-')
            return false;
    int length = EVP_DecodeBlock(buffer_reserve(out, text.length), text.data, (int)text.length);
    if (length < (int)padding)
        return false;
    buffer_commit(out, (size_t)length - padding);
    return true;
}
