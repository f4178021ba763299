#include "egress/swap.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

struct swap {
    char *from;
    size_t length;
    char *to;
};

void swaps_clear(struct swaps *swaps)
{
    while (swaps->count > 0) {
        struct swap *swap = &swaps->items[--swaps->count];
        explicit_bzero(swap->from, swap->length);
        explicit_bzero(swap->to, strlen(swap->to));
        free(swap->from);
        free(swap->to);
    }
    free(TAKE(swaps->items));
}

void swaps_add(struct swaps *swaps, const char *from, const char *to)
{
    for (size_t i = 0; i < swaps->count; i++)
        if (text_equal(swaps->items[i].from, from))
            return;
    swaps->items = memory_resize(swaps->items, swaps->count + 1, sizeof(*swaps->items));
    swaps->items[swaps->count++] =
        (struct swap){memory_format("%s", from), strlen(from), memory_format("%s", to)};
}

/* The longest that `text` begins with. Unless `last`, that includes one which the end of `text` cuts off. */
static const struct swap *match(const struct swaps *swaps, struct bytes text, bool last)
{
    const struct swap *found = NULL;
    for (const struct swap *swap = swaps->items; swap < swaps->items + swaps->count; swap++)
        if ((!found || swap->length > found->length) && (!last || swap->length <= text.length)
            && memcmp(swap->from, text.data, MIN(swap->length, text.length)) == 0)
            found = swap;
    return found;
}

static size_t replace(const struct swaps *swaps, struct bytes text, bool last, bool blot, struct buffer *out)
{
    bool begins_one[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < swaps->count; i++)
        begins_one[(uint8_t)swaps->items[i].from[0]] = true;

    size_t copied = 0, at = 0;
    while (at < text.length) {
        struct bytes rest = {text.data + at, text.length - at};
        const struct swap *swap = begins_one[*rest.data] ? match(swaps, rest, last) : NULL;
        if (!swap) {
            at++;
            continue;
        }
        if (swap->length > rest.length)
            break;
        buffer_put(out, text.data + copied, at - copied);
        for (size_t i = 0; blot && i < swap->length; i++)
            buffer_put_u8(out, '*');
        if (!blot)
            buffer_put_text(out, swap->to);
        copied = at += swap->length;
    }
    if (at > copied)
        buffer_put(out, text.data + copied, at - copied);
    return at;
}

size_t swaps_apply(const struct swaps *swaps, struct bytes text, bool last, struct buffer *out)
{
    return replace(swaps, text, last, false, out);
}

size_t swaps_blot(const struct swaps *swaps, struct bytes text, bool last, struct buffer *out)
{
    return replace(swaps, text, last, true, out);
}
