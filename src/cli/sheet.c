#include "cli/sheet.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/output.h"

#define INDENT 2

/* Unicode's tag characters, which a model reads as ASCII and a terminal does not show. */
static bool is_tag(struct bytes character)
{
    return character.length == 4 && character.data[0] == 0xf3 && character.data[1] == 0xa0
           && character.data[2] <= 0x81;
}

static void put_lines(struct buffer *out, struct bytes text, const char *margin)
{
    for (struct reader reader = {text}; reader.rest.length > 0;) {
        struct bytes character = reader_bytes(&reader, MAX(text_character_length(reader.rest), 1));
        const uint8_t *at = character.data;
        if (*at == '\n' && margin)
            buffer_put_format(out, "\n%s", margin);
        else if (*at == '\t' && margin)
            buffer_put_u8(out, *at);
        else if (is_tag(character))
            buffer_put_format(out, "\\x%02x\\x%02x\\x%02x\\x%02x", at[0], at[1], at[2], at[3]);
        else
            text_put_printable(out, character);
    }
}

static struct bytes bytes_of(const json_t *text)
{
    return (struct bytes){(const uint8_t *)(json_string_value(text) ?: ""), json_string_length(text)};
}

void sheet_put_text(struct buffer *out, const json_t *text, const char *margin)
{
    put_lines(out, bytes_of(text), margin);
    buffer_put_text(out, "\n");
}

static bool is_word_list(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct bytes word = bytes_of(json_array_get(list, i));
        if (word.length == 0 || bytes_contain(word, ",") || bytes_contain(word, "\n"))
            return false;
    }
    return json_array_size(list) > 0;
}

/* The JSON reader bounds the depth. */
static void put_field(struct buffer *out, const char *name, const json_t *value, int indent)
{
    buffer_put_format(out, "%*s", indent, "");
    put_lines(out, bytes_of_text(name ?: "-"), NULL);
    buffer_put_text(out, name ? ":" : "");
    if (json_is_string(value)) {
        AUTO_FREE char *margin = memory_format("%*s| ", indent + INDENT, "");
        bool is_long = bytes_contain(bytes_of(value), "\n");
        buffer_put_format(out, "%s%s", is_long ? "\n" : " ", is_long ? margin : "");
        sheet_put_text(out, value, margin);
    } else if (is_word_list(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            buffer_put_text(out, i ? ", " : " ");
            put_lines(out, bytes_of(json_array_get(value, i)), NULL);
        }
        buffer_put_text(out, "\n");
    } else if (json_array_size(value) + json_object_size(value) == 0) {
        AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
        buffer_put_format(out, " %s\n", text ?: "null");
    } else {
        const char *key;
        const json_t *member;
        buffer_put_text(out, "\n");
        for (size_t i = 0; i < json_array_size(value); i++)
            put_field(out, NULL, json_array_get(value, i), indent + INDENT);
        json_object_foreach ((json_t *)value, key, member)
            put_field(out, key, member, indent + INDENT);
    }
}

bool sheet_write(int fd, const json_t *object, struct error *err)
{
    AUTO_BUFFER out = {0};
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)object, name, value)
        put_field(&out, name, value, 0);
    return output_write(fd, buffer_bytes(&out), err);
}

bool sheet_write_fields(int fd, const json_t *object, const char *const *names, struct error *err)
{
    json_auto_t *chosen = json_object();
    for (; *names; names++) {
        json_t *value = json_object_get(object, *names);
        if (json_is_true(value) || json_is_number(value)
            || json_string_length(value) + json_array_size(value) + json_object_size(value) > 0)
            json_object_set(chosen, *names, value);
    }
    return sheet_write(fd, chosen, err);
}
