#include "http/base64.h"

#include <openssl/evp.h>

void base64_put(struct buffer *out, struct bytes bytes)
{
    uint8_t *room = buffer_reserve(out, (bytes.length / 3 + 2) * 4);
    buffer_commit(out, (size_t)EVP_EncodeBlock(room, bytes.data, (int)bytes.length));
}

/* OpenSSL skips blanks at the ends and reads "=" anywhere as zero, so the text is checked first. */
bool base64_put_decoded(struct buffer *out, struct bytes text)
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
