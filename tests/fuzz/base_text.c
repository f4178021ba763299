/* Whatever the bytes, the text functions keep the promises of text.h and id.h. */
#include <string.h>

#include "base/id.h"
#include "base/memory.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    AUTO_BUFFER out = {0};
    text_put_utf8(&out, input);
    if (!text_is_utf8(buffer_bytes(&out)) || text_is_utf8(input) != (out.length == size))
        abort();

    buffer_clear(&out);
    text_put_printable(&out, input);
    if (!text_is_utf8(buffer_bytes(&out)) || strcspn(buffer_text(&out), "\n\r\033\177") != out.length)
        abort();

    buffer_clear(&out);
    if (text_put_percent_decoded(&out, input, true) && strlen(buffer_text(&out)) != out.length)
        abort();

    AUTO_FREE char *text = memory_copy(data, size);
    AUTO_BUFFER encoded = {0};
    buffer_clear(&out);
    text_put_percent_encoded(&encoded, text);
    if (!text_put_percent_decoded(&out, buffer_bytes(&encoded), true) || !text_equal(buffer_text(&out), text))
        abort();

    uint64_t number;
    if (text_parse_number(text, 10, UINT64_MAX - 1, &number) && number != strtoull(text, NULL, 10))
        abort();
    if (text_find_number(text, "k", &number) && !bytes_contain(input, "k"))
        abort();
    if (id_parse(ID_COMMAND, text, &number) && !text_equal(id_text(ID_COMMAND, number).text, text))
        abort();
    return 0;
}
