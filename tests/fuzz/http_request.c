/* A request must parse alike however it is cut up, and nothing in an accepted head may break a line. */
#include <string.h>

#include "base/memory.h"
#include "http/parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Describes the request, if it is whole and valid. */
static void describe(struct reader reader, size_t step, struct buffer *out)
{
    AUTO(http_parser) parser = http_parser_new();
    AUTO_BUFFER body = {0};
    struct error err;
    struct bytes input = {0};
    while (!http_parser_finished(parser)) {
        if (input.length == 0)
            input = reader_bytes(&reader, MIN(step, reader.rest.length));
        if (input.length == 0
            || !(http_parser_head(parser) ? http_parse_body(parser, &input, &body, &err)
                                          : http_parse_head(parser, &input, &err)))
            return;
    }

    const struct http_head *head = http_parser_head(parser);
    buffer_put_format(out, "%zu %s %s", reader.rest.length + input.length, head->method, head->target);
    for (size_t i = 0; i < head->field_count; i++)
        buffer_put_format(out, " %s=%s", head->fields[i].name, head->fields[i].value);
    if (strpbrk(buffer_text(out), "\r\n")
        || (!http_head_field(head, "Transfer-Encoding") && body.length != head->content_length))
        abort();
    buffer_put(out, body.data, body.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER whole = {0};
    AUTO_BUFFER cut = {0};
    describe((struct reader){{data, size}}, SIZE_MAX, &whole);
    describe((struct reader){{data, size}}, size % 7 + 1, &cut);
    if (whole.length != cut.length || memcmp(buffer_text(&whole), buffer_text(&cut), cut.length) != 0)
        abort();
    return 0;
}
