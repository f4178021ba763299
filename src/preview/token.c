#include "preview/token.h"

#include <stdio.h>
#include <string.h>

#include "base/id.h"
#include "base/memory.h"
#include "base/text.h"

#define PREFIX "spv_"
#define BEARER "Bearer "
#define BLANKS " \t"
/* So many hex digits after a credential's prefix are no accident. */
#define TELLING_DIGITS 32

static const char *const credential_prefixes[] = {PREFIX, "spn_", "e2b_", "spg_"};

struct token token_new(void)
{
    struct token token = {PREFIX};
    uint8_t secret[24];
    id_random_bytes(secret, sizeof(secret));
    for (size_t i = 0; i < sizeof(secret); i++)
        snprintf(token.text + strlen(PREFIX) + 2 * i, 3, "%02x", secret[i]);
    return token;
}

static void copy_token(struct token *token, const char *text, size_t length)
{
    *token = (struct token){0};
    if (length < sizeof(token->text))
        memcpy(token->text, text, length);
}

/* `list` has NAME=VALUE items with the `separator` between. `start` is the name with its "=". */
static bool find_item(const char *list, const char *separator, const char *start, struct token *token)
{
    for (const char *item = list; *item; item += *item != '\0') {
        item += strspn(item, BLANKS);
        size_t length = strcspn(item, separator);
        if (text_starts_with(item, start)) {
            copy_token(token, item + strlen(start), length - strlen(start));
            return true;
        }
        item += length;
    }
    return false;
}

enum token_carrier token_find(const struct http_draft *request, struct token *token)
{
    const char *query = strchr(request->target, '?');
    if (query && find_item(query + 1, "&", TOKEN_PARAMETER "=", token))
        return TOKEN_IN_QUERY;

    const char *header = http_draft_get(request, TOKEN_HEADER);
    const char *authorization = http_draft_get(request, "Authorization");
    if (!header && authorization && strncasecmp(authorization, BEARER PREFIX, strlen(BEARER PREFIX)) == 0)
        header = authorization + strlen(BEARER);
    if (header) {
        copy_token(token, header, strlen(header));
        return TOKEN_IN_HEADER;
    }

    for (size_t i = 0; i < request->count; i++)
        if (strcasecmp(request->fields[i].name, "Cookie") == 0
            && find_item(request->fields[i].value, ";", TOKEN_COOKIE "=", token))
            return TOKEN_IN_COOKIE;
    return TOKEN_ABSENT;
}

static bool holds_credential(const char *text)
{
    for (size_t i = 0; i < COUNT(credential_prefixes); i++) {
        const char *prefix = credential_prefixes[i];
        for (const char *at = text; (at = strstr(at, prefix)); at++)
            if (strspn(at + strlen(prefix), "0123456789abcdef") >= TELLING_DIGITS)
                return true;
    }
    return false;
}

/* Appends the list's other items exactly as they were, and says whether there were any. */
static bool put_other_items(struct buffer *out, const char *list, const char *separator, const char *start)
{
    bool any = false;
    AUTO_FREE char *copy = memory_format("%s", list);
    for (char *rest = copy, *item; (item = strsep(&rest, separator));) {
        if (text_starts_with(item + strspn(item, BLANKS), start) || holds_credential(item))
            continue;
        buffer_put_text(out, any ? separator : "");
        buffer_put_text(out, any ? item : item + strspn(item, BLANKS));
        any = true;
    }
    return any;
}

/* False if nothing of the field is left. */
static bool scrub_field(struct http_draft_field *field)
{
    if (strcasecmp(field->name, "Cookie") == 0) {
        AUTO_BUFFER others = {0};
        if (!put_other_items(&others, field->value, ";", TOKEN_COOKIE "="))
            return false;
        free(field->value);
        field->value = memory_copy(others.data, others.length);
    }
    return strcasecmp(field->name, TOKEN_HEADER) != 0 && !holds_credential(field->name)
           && !holds_credential(field->value);
}

bool token_scrub(struct http_draft *request, struct error *err)
{
    for (size_t i = request->count; i-- > 0;)
        if (!scrub_field(&request->fields[i]))
            http_draft_remove_at(request, i);

    char *mark = strchr(request->target, '?');
    if (mark) {
        AUTO_BUFFER query = {0};
        bool any = put_other_items(&query, mark + 1, "&", TOKEN_PARAMETER "=");
        /* It can only have shrunk. */
        memcpy(mark + 1, buffer_text(&query), query.length + 1);
        *mark = any ? '?' : '\0';
    }
    if (!holds_credential(request->target))
        return true;
    error_fill(err, ERROR_INVALID_REQUEST, "The path holds a token or a key, which the sandbox must not see");
    return error_hint(err, "Put the path first: /PATH?" TOKEN_PARAMETER "=TOKEN.");
}
