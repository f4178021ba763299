#include "http/draft.h"

#include <string.h>

#include "base/memory.h"

static const char *const hop_fields[] = {
    "Connection",          "Content-Length",   "Expect", "Keep-Alive",
    "Proxy-Authorization", "Proxy-Connection", "TE",     "Trailer",
    "Transfer-Encoding",   "Upgrade",
};

static char *copy(const char *text)
{
    return memory_copy(text, strlen(text));
}

bool http_head_lists(const struct http_head *head, const char *name, const char *word)
{
    for (size_t i = 0; i < head->field_count; i++) {
        if (strcasecmp(head->fields[i].name, name) != 0)
            continue;
        for (const char *at = head->fields[i].value; *at;) {
            size_t length = strcspn(at, ", \t");
            if (length == strlen(word) && strncasecmp(at, word, length) == 0)
                return true;
            at += length + strspn(at + length, ", \t");
        }
    }
    return false;
}

static bool is_for_one_hop(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i < COUNT(hop_fields); i++)
        if (strcasecmp(name, hop_fields[i]) == 0)
            return true;
    /* A request must not pass a check of its Host, and then arrive without one. */
    return strcasecmp(name, "Host") != 0 && http_head_lists(head, "Connection", name);
}

struct http_draft http_draft_of(const struct http_head *head)
{
    struct http_draft draft = {head->method, head->target ? copy(head->target) : NULL, head->status,
                               head->reason ? copy(head->reason) : NULL};
    for (size_t i = 0; i < head->field_count; i++)
        if (!is_for_one_hop(head, head->fields[i].name))
            http_draft_add(&draft, head->fields[i].name, head->fields[i].value);
    return draft;
}

void http_draft_clear(struct http_draft *draft)
{
    while (draft->count > 0)
        http_draft_remove_at(draft, draft->count - 1);
    free(draft->fields);
    free(draft->target);
    free(draft->reason);
    *draft = (struct http_draft){0};
}

const char *http_draft_get(const struct http_draft *draft, const char *name)
{
    for (size_t i = 0; i < draft->count; i++)
        if (strcasecmp(draft->fields[i].name, name) == 0)
            return draft->fields[i].value;
    return NULL;
}

static void append(struct http_draft *draft, struct http_draft_field field)
{
    draft->fields = memory_resize(draft->fields, draft->count + 1, sizeof(*draft->fields));
    draft->fields[draft->count++] = field;
}

void http_draft_add(struct http_draft *draft, const char *name, const char *value)
{
    append(draft, (struct http_draft_field){copy(name), copy(value)});
}

void http_draft_set(struct http_draft *draft, const char *name, const char *value)
{
    /* Copied first, because they may be the draft's own. */
    struct http_draft_field field = {copy(name), copy(value)};
    http_draft_remove(draft, field.name);
    append(draft, field);
}

void http_draft_remove(struct http_draft *draft, const char *name)
{
    for (size_t i = draft->count; i-- > 0;)
        if (strcasecmp(draft->fields[i].name, name) == 0)
            http_draft_remove_at(draft, i);
}

void http_draft_remove_at(struct http_draft *draft, size_t index)
{
    struct http_draft_field *field = &draft->fields[index];
    free(field->name);
    free(field->value);
    memmove(field, field + 1, (--draft->count - index) * sizeof(*field));
}

static bool fits_a_line(const char *text, bool blanks)
{
    for (const uint8_t *at = (const uint8_t *)text; *at; at++)
        if (*at == ' ' || *at == '\t' ? !blanks : *at < ' ' || *at == 0x7f)
            return false;
    return true;
}

bool http_draft_put(struct buffer *out, const struct http_draft *draft, struct error *err)
{
    bool fits = draft->target ? fits_a_line(draft->target, false) : fits_a_line(draft->reason, true);
    for (size_t i = 0; i < draft->count; i++)
        fits = fits && fits_a_line(draft->fields[i].name, false) && fits_a_line(draft->fields[i].value, true);
    if (!fits)
        return error_set(err, ERROR_INVALID_REQUEST, "A header or the target would hold a control character");

    if (draft->target)
        buffer_put_format(out, "%s %s HTTP/1.1\r\n", draft->method, draft->target);
    else
        buffer_put_format(out, "HTTP/1.1 %d %s\r\n", draft->status, draft->reason);
    for (size_t i = 0; i < draft->count; i++)
        buffer_put_format(out, "%s: %s\r\n", draft->fields[i].name, draft->fields[i].value);
    buffer_put_text(out, "\r\n");
    return true;
}
