#include "cli/sheet.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/output.h"

#define INDENT 2
#define TAB_STOP 8
#define MIN_WIDTH 20

struct sheet {
    struct buffer text;
    size_t width; /* of the terminal, or 0 if it is none */
    size_t column;
    bool exact; /* Also spells out what takes no room, though emoji and some scripts need it. */
};

static struct sheet sheet_on(int fd, bool exact)
{
    struct winsize size = {0};
    bool is_terminal = ioctl(fd, TIOCGWINSZ, &size) == 0;
    return (struct sheet){.width = is_terminal ? MAX(size.ws_col ?: 80, MIN_WIDTH) : 0, .exact = exact};
}

static bool finish(struct sheet *sheet, int fd, struct error *err)
{
    AUTO_BUFFER text = sheet->text;
    return output_write(fd, buffer_bytes(&text), err);
}

/* Unicode's Default_Ignorable_Code_Point: a model reads these, and a terminal shows nothing. */
static bool is_unseen(struct bytes character)
{
    static const uint32_t ranges[][2] = {
        {0xad, 0xad},     {0x34f, 0x34f},     {0x61c, 0x61c},     {0x115f, 0x1160},
        {0x17b4, 0x17b5}, {0x180b, 0x180f},   {0x200b, 0x200f},   {0x2060, 0x206f},
        {0x3164, 0x3164}, {0xfe00, 0xfe0f},   {0xfeff, 0xfeff},   {0xffa0, 0xffa0},
        {0xfff0, 0xfff8}, {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff},
    };
    uint32_t point = text_code_point(character);
    for (size_t i = 0; i < COUNT(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

/* For our own words, which are ASCII. */
static void put_plain(struct sheet *sheet, const char *text)
{
    buffer_put_text(&sheet->text, text);
    for (; *text; text++)
        sheet->column = *text == '\n' ? 0 : sheet->column + 1;
}

static void put_break(struct sheet *sheet, const char *margin)
{
    put_plain(sheet, "\n");
    put_plain(sheet, margin);
}

/* Never too few columns: whatever has three bytes or more may be wide. */
static size_t width_of(struct bytes shown, size_t column)
{
    if (shown.data[0] == '\t')
        return TAB_STOP - column % TAB_STOP;
    if (shown.data[0] < 0x80)
        return shown.length;
    return shown.length > 2 ? 2 : 1;
}

/* A terminal would carry a long line on at its left edge, where only our words may stand. So we break it. */
static void put_text(struct sheet *sheet, struct bytes text, const char *margin, bool has_lines)
{
    AUTO_BUFFER shown = {0};
    for (struct reader reader = {text}; reader.rest.length > 0;) {
        struct bytes character = reader_bytes(&reader, MAX(text_character_length(reader.rest), 1));
        if (has_lines && character.data[0] == '\n') {
            put_break(sheet, margin);
            continue;
        }
        buffer_clear(&shown);
        if (has_lines && character.data[0] == '\t')
            buffer_put_u8(&shown, '\t');
        else if (sheet->exact && is_unseen(character))
            for (size_t i = 0; i < character.length; i++)
                buffer_put_format(&shown, "\\x%02x", character.data[i]);
        else
            text_put_printable(&shown, character);
        /* Two columns are kept for the punctuation that may follow. */
        if (sheet->width && sheet->column + width_of(buffer_bytes(&shown), sheet->column) + 2 > sheet->width)
            put_break(sheet, margin);
        sheet->column += width_of(buffer_bytes(&shown), sheet->column);
        buffer_put(&sheet->text, shown.data, shown.length);
    }
}

static struct bytes bytes_of(const json_t *text)
{
    return (struct bytes){(const uint8_t *)(json_string_value(text) ?: ""), json_string_length(text)};
}

bool sheet_write_speech(int fd, const char *speaker, const json_t *text, struct error *err)
{
    struct sheet sheet = sheet_on(fd, false);
    put_text(&sheet, bytes_of_text(speaker), "  ", false);
    put_plain(&sheet, ": ");
    put_text(&sheet, bytes_of(text), "  ", true);
    put_plain(&sheet, "\n");
    return finish(&sheet, fd, err);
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
static void put_field(struct sheet *sheet, const char *name, const json_t *value, int indent)
{
    /* Any further, and the indentation itself could reach the next line. */
    indent = sheet->width ? MIN(indent, (int)(sheet->width - MIN_WIDTH) / 2 + INDENT) : indent;
    AUTO_FREE char *start = memory_format("%*s", indent, "");
    AUTO_FREE char *margin = memory_format("%*s| ", indent + INDENT, "");
    put_plain(sheet, start);
    put_text(sheet, bytes_of_text(name ?: "-"), margin, false);
    put_plain(sheet, name ? ":" : "");
    if (json_is_string(value)) {
        if (bytes_contain(bytes_of(value), "\n"))
            put_break(sheet, margin);
        else
            put_plain(sheet, " ");
        put_text(sheet, bytes_of(value), margin, true);
    } else if (is_word_list(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            put_plain(sheet, i ? ", " : " ");
            put_text(sheet, bytes_of(json_array_get(value, i)), margin, false);
        }
    } else if (json_array_size(value) + json_object_size(value) == 0) {
        AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
        put_plain(sheet, " ");
        put_text(sheet, bytes_of_text(text ?: "null"), margin, false);
    } else {
        const char *key;
        const json_t *member;
        put_plain(sheet, "\n");
        for (size_t i = 0; i < json_array_size(value); i++)
            put_field(sheet, NULL, json_array_get(value, i), indent + INDENT);
        json_object_foreach ((json_t *)value, key, member)
            put_field(sheet, key, member, indent + INDENT);
        return;
    }
    put_plain(sheet, "\n");
}

bool sheet_write(int fd, const json_t *object, struct error *err)
{
    struct sheet sheet = sheet_on(fd, true);
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)object, name, value)
        put_field(&sheet, name, value, 0);
    return finish(&sheet, fd, err);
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
