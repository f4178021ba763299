#include "http/tree.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "http/failure.h"

/* The integers that every JSON reader holds exactly. */
#define MAX_TIME ((int64_t)1 << 53)
#define MAX_MODE 0177777

struct tree_parser {
    struct buffer line;
    struct buffer path;
    struct buffer target;
    uint64_t remaining; /* of the last entry's file */
    bool seen_root;
    bool root_is_folder;
    bool ended;
};

static const char *const type_names[] = {
    [ENTRY_FILE] = "file",
    [ENTRY_DIRECTORY] = "directory",
    [ENTRY_SYMLINK] = "symlink",
    [ENTRY_OTHER] = "skipped",
};

void tree_put_entry(struct buffer *out, const struct message_entry *entry)
{
    buffer_put_format(out, "{\"type\":\"%s\",\"path\":\"", type_names[entry->type]);
    text_put_percent_encoded(out, entry->path);
    if (entry->type == ENTRY_SYMLINK) {
        buffer_put_text(out, "\",\"target\":\"");
        text_put_percent_encoded(out, entry->target);
    }
    buffer_put_format(out, "\",\"mode\":%" PRIu32 ",\"size\":%" PRIu64 ",\"modified_ms\":%" PRId64 "}\n",
                      entry->mode, entry->type == ENTRY_FILE ? entry->size : 0,
                      MAX(-MAX_TIME, MIN(entry->modified_ms, MAX_TIME)));
}

void tree_put_end(struct buffer *out)
{
    buffer_put_text(out, "{\"type\":\"end\"}\n");
}

struct tree_parser *tree_parser_new(void)
{
    return NEW(struct tree_parser);
}

void tree_parser_free(struct tree_parser *parser)
{
    if (!parser)
        return;
    buffer_free(&parser->line);
    buffer_free(&parser->path);
    buffer_free(&parser->target);
    free(parser);
}

static bool malformed(struct error *err, const char *what, const char *detail)
{
    return error_set(err, ERROR_INVALID_REQUEST, "The tree has %s%s", what, detail);
}

static bool get_path(const json_t *fields, const char *name, struct buffer *path, struct error *err)
{
    const char *text = json_string_value(json_object_get(fields, name));
    buffer_clear(path);
    return (text && text_put_percent_decoded(path, bytes_of_text(text), false)
            && path->length <= MESSAGE_MAX_PATH)
           || malformed(err, "an entry with a bad ", name);
}

static bool get_number(const json_t *fields, const char *name, int64_t least, int64_t most, int64_t *value,
                       struct error *err)
{
    const json_t *number = json_object_get(fields, name);
    *value = json_integer_value(number);
    return (json_is_integer(number) && *value >= least && *value <= most)
           || malformed(err, "an entry with a bad ", name);
}

static bool check_place(const struct tree_parser *parser, const char *path, struct error *err)
{
    if (!parser->seen_root)
        return *path == '\0' || malformed(err, "a root that is not its first entry", "");
    if (!parser->root_is_folder)
        return malformed(err, "entries below something that is not a folder", "");
    if (!message_path_descends(path))
        return malformed(err, "a path that does not stay below its root: ", path);
    for (size_t depth = 1; *path; depth++) {
        size_t length = strcspn(path, "/");
        if (length > NAME_MAX || depth > TREE_MAX_DEPTH)
            return malformed(err, "a name that is too long, or folders nested too deeply", "");
        path += length + (path[length] == '/');
    }
    return true;
}

static bool get_entry(struct tree_parser *parser, const json_t *fields, uint8_t type,
                      struct message_entry *entry, struct error *err)
{
    int64_t mode = 0;
    int64_t size = 0;
    int64_t modified = 0;
    if (!get_path(fields, "path", &parser->path, err) || !check_place(parser, buffer_text(&parser->path), err)
        || (type == ENTRY_SYMLINK && !get_path(fields, "target", &parser->target, err))
        || (type == ENTRY_FILE && !get_number(fields, "size", 0, INT64_MAX, &size, err))
        || (type != ENTRY_OTHER
            && (!get_number(fields, "mode", 0, MAX_MODE, &mode, err)
                || !get_number(fields, "modified_ms", -MAX_TIME, MAX_TIME, &modified, err))))
        return false;

    *entry = (struct message_entry){
        .path = buffer_text(&parser->path),
        .target = type == ENTRY_SYMLINK ? buffer_text(&parser->target) : "",
        .type = type,
        .mode = (uint32_t)mode & 07777,
        .size = (uint64_t)size,
        .modified_ms = modified,
    };
    if (!parser->seen_root)
        parser->root_is_folder = type == ENTRY_DIRECTORY;
    parser->seen_root = true;
    parser->remaining = entry->size;
    return true;
}

static bool parse_line(struct tree_parser *parser, struct tree_item *item, struct error *err)
{
    json_auto_t *fields =
        json_loadb(buffer_text(&parser->line), parser->line.length, JSON_REJECT_DUPLICATES, NULL);
    buffer_clear(&parser->line);
    const char *type = json_string_value(json_object_get(fields, "type"));
    if (!type)
        return malformed(err, "a line that is not an entry", "");
    if (text_equal(type, "error") && http_failure_read(fields, err))
        return false;
    if (text_equal(type, "end")) {
        item->type = TREE_END;
        parser->ended = true;
        return parser->seen_root || malformed(err, "no root", "");
    }
    for (size_t i = 0; i < COUNT(type_names); i++) {
        if (text_equal(type, type_names[i])) {
            item->type = TREE_ENTRY;
            return get_entry(parser, fields, (uint8_t)i, &item->entry, err);
        }
    }
    return malformed(err, "an entry of an unknown type", "");
}

static struct bytes take(struct bytes *input, size_t length)
{
    struct bytes taken = {input->data, length};
    *input = (struct bytes){input->data + length, input->length - length};
    return taken;
}

bool tree_parse(struct tree_parser *parser, struct bytes *input, struct tree_item *item, struct error *err)
{
    *item = (struct tree_item){.type = TREE_NEED_MORE};
    if (input->length == 0)
        return true;
    if (parser->ended)
        return malformed(err, "data after its end", "");
    if (parser->remaining > 0) {
        item->type = TREE_DATA;
        item->data = take(input, MIN(input->length, parser->remaining));
        parser->remaining -= item->data.length;
        return true;
    }

    const uint8_t *newline = memchr(input->data, '\n', input->length);
    struct bytes part = take(input, newline ? (size_t)(newline - input->data) + 1 : input->length);
    if (part.length > TREE_MAX_LINE - parser->line.length)
        return malformed(err, "a line that is too long", "");
    buffer_put(&parser->line, part.data, part.length);
    return !newline || parse_line(parser, item, err);
}
