#include "api/e2b/multipart.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_BOUNDARY 70
#define DISPOSITION "\r\nContent-Disposition:"

/* Browsers write three characters as %-escapes, and other clients put a backslash before two. */
static const char *put_quoted(struct buffer *out, const char *at)
{
    static const struct {
        const char *written;
        char meant;
    } escapes[] = {{"\\\\", '\\'}, {"\\\"", '"'}, {"%22", '"'}, {"%0D", '\r'}, {"%0A", '\n'}};
    while (*at && *at != '"') {
        size_t i = 0;
        while (i < COUNT(escapes) && !text_starts_with(at, escapes[i].written))
            i++;
        buffer_put(out, i < COUNT(escapes) ? &escapes[i].meant : at, 1);
        at += i < COUNT(escapes) ? strlen(escapes[i].written) : 1;
    }
    return at + (*at == '"');
}

/* Appends the first value of a parameter in a header's value. */
static void put_parameter(struct buffer *out, const char *header, const char *name)
{
    for (const char *at = header; (at = strchr(at, ';'));) {
        at += strspn(at, "; \t");
        size_t length = strcspn(at, "=;");
        bool wanted = length == strlen(name) && strncasecmp(at, name, length) == 0;
        at += length + (at[length] == '=');
        AUTO_BUFFER value = {0};
        if (*at == '"')
            at = put_quoted(&value, at + 1);
        else
            buffer_put(&value, at, strcspn(at, "; \t"));
        if (wanted) {
            buffer_put_text(out, buffer_text(&value));
            return;
        }
    }
}

bool multipart_begin(struct multipart *form, const char *content_type, struct source source,
                     struct error *err)
{
    AUTO_BUFFER boundary = {0};
    put_parameter(&boundary, content_type, "boundary");
    if (boundary.length == 0 || boundary.length > MAX_BOUNDARY)
        return error_set(err, ERROR_INVALID_REQUEST, "Content-Type needs a boundary of 1 to %d characters",
                         MAX_BOUNDARY);
    buffer_put_format(&form->delimiter, "\r\n--%s", buffer_text(&boundary));
    /* The preamble is read as if it were a part, and the first delimiter may have no line before it. */
    buffer_put_text(&form->pending, "\r\n");
    form->source = source;
    form->in_part = true;
    return true;
}

static bool fetch(struct multipart *form, struct error *err)
{
    struct bytes piece;
    if (!form->source.read(form->source.context, &piece, err))
        return false;
    if (piece.length == 0)
        return error_set(err, ERROR_INVALID_REQUEST, "The multipart body stops before its last boundary");
    buffer_put(&form->pending, piece.data, piece.length);
    return true;
}

static bool read_content(void *context, struct bytes *piece, struct error *err)
{
    struct multipart *form = context;
    struct buffer *pending = &form->pending, *delimiter = &form->delimiter;
    buffer_drop(pending, form->given);
    form->given = 0;
    while (form->in_part && form->given == 0) {
        const uint8_t *found =
            memmem(buffer_text(pending), pending->length, delimiter->data, delimiter->length);
        if (found && found == pending->data) {
            buffer_drop(pending, delimiter->length);
            form->in_part = false;
        } else if (found) {
            form->given = (size_t)(found - pending->data);
        } else if (pending->length > delimiter->length) {
            form->given = pending->length - delimiter->length;
        } else if (!fetch(form, err)) {
            return false;
        }
    }
    *piece = (struct bytes){pending->data, form->given};
    return true;
}

struct source multipart_content(struct multipart *form)
{
    return (struct source){read_content, form};
}

static bool take_head(struct multipart *form, size_t length, struct error *err)
{
    AUTO_FREE char *head = memory_copy(form->pending.data, length);
    buffer_drop(&form->pending, length);
    char *disposition = strlen(head) == length ? strcasestr(head, DISPOSITION) : NULL;
    if (!disposition || !text_starts_with(head + strspn(head, " \t"), "\r\n"))
        return error_set(err, ERROR_INVALID_REQUEST, "A part of the multipart body has a malformed head");
    disposition += strlen(DISPOSITION);
    disposition[strcspn(disposition, "\r")] = '\0';
    buffer_clear(&form->name);
    buffer_clear(&form->filename);
    put_parameter(&form->name, disposition, "name");
    put_parameter(&form->filename, disposition, "filename");
    form->in_part = true;
    return true;
}

bool multipart_next(struct multipart *form, bool *found, struct error *err)
{
    for (struct bytes skipped; form->in_part;)
        if (!read_content(form, &skipped, err))
            return false;
    do {
        const char *text = buffer_text(&form->pending);
        *found = !text_starts_with(text, "--");
        if (!*found)
            return true;
        const char *end = memmem(text, MIN(form->pending.length, MULTIPART_MAX_HEAD), "\r\n\r\n", 4);
        if (end)
            return take_head(form, (size_t)(end - text) + 4, err);
        if (form->pending.length >= MULTIPART_MAX_HEAD)
            return error_set(err, ERROR_TOO_LARGE, "A part's head can have %zu KiB at most",
                             MULTIPART_MAX_HEAD / KIB);
    } while (fetch(form, err));
    return false;
}

void multipart_clear(struct multipart *form)
{
    buffer_free(&form->name);
    buffer_free(&form->filename);
    buffer_free(&form->delimiter);
    buffer_free(&form->pending);
}
