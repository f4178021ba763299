/* A head that is accepted must, written afresh, be accepted again with the same status and fields. */
#include "http/draft.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct bytes input = {data, size};
    AUTO(http_parser) parser = http_parser_new_response(size % 8 == 0);
    if (!http_parse_head(parser, &input, &err) || !http_parser_head(parser))
        return 0;

    AUTO_BUFFER text = {0};
    AUTO_DRAFT draft = http_draft_of(http_parser_head(parser));
    AUTO(http_parser) again = http_parser_new_response(true);
    if (!http_draft_put(&text, &draft, &err))
        abort();
    struct bytes written = buffer_bytes(&text);
    if (text.length <= HTTP_MAX_HEAD
        && (!http_parse_head(again, &written, &err) || written.length > 0
            || http_parser_head(again)->status != draft.status
            || http_parser_head(again)->field_count != draft.count))
        abort();

    AUTO_BUFFER body = {0};
    if (http_parse_body(parser, &input, &body, &err) && http_parse_end(parser) && body.length > 0
        && http_head_field(http_parser_head(parser), "Content-Length")
        && body.length != http_parser_head(parser)->content_length)
        abort();
    return 0;
}
