#include "audit/line.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

#define REPLACEMENT 0xfffd

static uint32_t decode(const uint8_t *text, size_t length)
{
    if (length == 0)
        return REPLACEMENT;
    uint32_t point = length == 1 ? text[0] : text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        point = point << 6 | (text[i] & 0x3fU);
    return point;
}

/* Not the JSON library's work, since the hash must outlive any change in how that spells a character. */
static void put_ascii(struct buffer *out, const char *text, bool in_string)
{
    for (struct reader reader = {bytes_of_text(text)}; reader.rest.length > 0;) {
        const uint8_t *at = reader.rest.data;
        size_t length = 0;
        while (at[length] >= ' ' && at[length] <= '~'
               && !(in_string && (at[length] == '"' || at[length] == '\\')))
            length++;
        if (length > 0) {
            buffer_put(out, at, length);
        } else {
            length = text_character_length(reader.rest);
            uint32_t point = decode(at, length);
            if (point > 0xffff)
                buffer_put_format(out, "\\u%04x", 0xd800 + ((point - 0x10000) >> 10));
            buffer_put_format(out, "\\u%04x", point > 0xffff ? 0xdc00 + (point & 0x3ff) : point);
        }
        reader_bytes(&reader, length ?: 1);
    }
}

static void put_field(struct buffer *out, const char *name, const char *text)
{
    buffer_put_text(out, ",\"");
    buffer_put_text(out, name);
    buffer_put_text(out, *text ? "\":\"" : "\":null");
    put_ascii(out, text, true);
    buffer_put_text(out, *text ? "\"" : "");
}

static void put_hashed_part(struct buffer *out, const struct audit_row *row)
{
    char time[CLOCK_TEXT_SIZE];
    buffer_put_format(out, "{\"version\":1,\"sequence\":%" PRIu64, row->sequence);
    put_field(out, "at", clock_format(row->at, time));
    put_field(out, "type", row->type);
    put_field(out, "project", row->project);
    put_field(out, "key_id", row->key_id);
    put_field(out, "sandbox", row->sandbox);
    put_field(out, "subject", row->subject);
    put_field(out, "agent", row->agent);
    put_field(out, "task", row->task);
    put_field(out, "outcome", row->outcome);
    buffer_put_text(out, ",\"detail\":");
    put_ascii(out, row->detail, false);
    put_field(out, "previous", row->previous);
}

struct digest line_hash(const struct audit_row *row)
{
    AUTO_BUFFER part = {0};
    put_hashed_part(&part, row);
    return digest_of(buffer_bytes(&part));
}

void line_put(struct buffer *out, const struct audit_row *row)
{
    put_hashed_part(out, row);
    put_field(out, "hash", row->hash);
    buffer_put_text(out, "}\n");
}
