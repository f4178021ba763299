#include "egress/inject.h"

#include <jansson.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "http/base64.h"
#include "store/seal.h"

#define BASIC "Basic "

/* Replaces within `*text`, from `offset` on. */
static bool replace(char **text, size_t offset, const char *from, const char *to)
{
    if (!strstr(*text + offset, from))
        return false;
    AUTO_SWAPS swap = {0};
    AUTO_WIPED out = {0};
    swaps_add(&swap, from, to);
    buffer_put(&out, *text, offset);
    swaps_apply(&swap, bytes_of_text(*text + offset), true, &out);
    free(*text);
    *text = memory_copy(out.data, out.length);
    return true;
}

static void add_with_slashes(struct swaps *masks, const char *form, const char *slash,
                             const char *placeholder)
{
    AUTO_FREE char *other = memory_format("%s", form);
    replace(&other, 0, "/", slash);
    swaps_add(masks, form, placeholder);
    swaps_add(masks, other, placeholder);
    explicit_bzero(other, strlen(other));
}

/* Within longer base64, the value can begin at three places in a group of characters. Those at its ends
 * depend on its neighbours too. */
static void add_base64_forms(struct swaps *masks, const char *value, const char *placeholder)
{
    for (size_t shift = 0; shift < 3; shift++) {
        AUTO_WIPED plain = {0};
        AUTO_WIPED encoded = {0};
        buffer_put_format(&plain, "%*s%s", (int)shift, "", value);
        base64_put(&encoded, buffer_bytes(&plain));
        size_t start = shift ? shift + 1 : 0, end = plain.length * 4 / 3;
        encoded.data[end] = '\0';
        if (end >= start + 8)
            swaps_add(masks, buffer_text(&encoded) + start, placeholder);
    }
}

void inject_add_masks(struct swaps *masks, const char *value, const char *placeholder)
{
    swaps_add(masks, value, placeholder);
    AUTO_WIPED encoded = {0};
    text_put_percent_encoded(&encoded, value);
    add_with_slashes(masks, buffer_text(&encoded), "%2F", placeholder);

    json_auto_t *string = json_string(value);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    if (quoted) {
        quoted[strlen(quoted) - 1] = '\0';
        add_with_slashes(masks, quoted + 1, "\\/", placeholder);
    }
    add_base64_forms(masks, value, placeholder);
}

static bool inject_basic(char **field, const char *placeholder, const char *value, struct swaps *masks)
{
    if (strncasecmp(*field, BASIC, strlen(BASIC)) != 0)
        return false;
    const char *token = *field + strlen(BASIC) + strspn(*field + strlen(BASIC), " ");
    AUTO_WIPED login = {0};
    if (!base64_put_decoded(&login, bytes_of_text(token)) || strlen(buffer_text(&login)) != login.length)
        return false;
    AUTO_FREE char *text = memory_copy(login.data, login.length);
    if (!replace(&text, 0, placeholder, value))
        return false;
    AUTO_WIPED encoded = {0};
    base64_put(&encoded, bytes_of_text(text));
    explicit_bzero(text, strlen(text));

    /* The token may already hold another secret, so what is shown in its place is masked in turn. */
    AUTO_WIPED shown = {0};
    swaps_apply(masks, bytes_of_text(token), true, &shown);
    swaps_add(masks, buffer_text(&encoded), buffer_text(&shown));
    free(*field);
    *field = memory_format(BASIC "%s", buffer_text(&encoded));
    return true;
}

bool inject_secret(struct http_draft *request, const char *placeholder, const char *value,
                   struct swaps *masks)
{
    AUTO_WIPED encoded = {0};
    text_put_percent_encoded(&encoded, value);
    bool used = replace(&request->target, strcspn(request->target, "?"), placeholder, buffer_text(&encoded));
    for (struct http_draft_field *field = request->fields; field < request->fields + request->count;
         field++) {
        if (strcasecmp(field->name, "Host") == 0)
            continue;
        used |= replace(&field->value, 0, placeholder, value);
        if (strcasecmp(field->name, "Authorization") == 0)
            used |= inject_basic(&field->value, placeholder, value, masks);
    }
    inject_add_masks(masks, value, placeholder);
    return used;
}
