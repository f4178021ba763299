/* Whatever a viewer or a sandbox sends, the rewritten head can be written, and holds no token that was found.
 */
#include <string.h>

#include "preview/rewrite.h"
#include "preview/token.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool looks_real(const struct token *token)
{
    return strncmp(token->text, "spv_", 4) == 0 && strspn(token->text + 4, "0123456789abcdef") == 48;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct token token = {0};
    struct bytes input = {data, size};
    bool response = size > 1 && memcmp(data, "HT", 2) == 0;
    AUTO(http_parser) parser = response ? http_parser_new_response(false) : http_parser_new();
    if (!http_parse_head(parser, &input, &err) || !http_parser_head(parser))
        return 0;

    AUTO_DRAFT draft = http_draft_of(http_parser_head(parser));
    struct rewrite rewrite = {"https://a.localhost:1", 80, size % 2};
    if (response) {
        rewrite_response(&rewrite, &draft);
    } else {
        token_find(&draft, &token);
        if (!token_scrub(&draft, &err))
            return 0;
        rewrite_request(&rewrite, &draft);
    }
    AUTO_BUFFER text = {0};
    if (!http_draft_put(&text, &draft, &err)
        || (looks_real(&token) && strstr(buffer_text(&text), token.text)))
        abort();
    return 0;
}
