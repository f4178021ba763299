/* A recipe is two levels deep, so this reads libyaml's events as they come, and nothing can nest or expand.
 */
#include "cli/recipe_file.h"

#include <string.h>
#include <yaml.h>

#include "base/memory.h"
#include "base/text.h"

enum shape {
    SHAPE_TEXT,
    SHAPE_FLAG,
    SHAPE_LIST,
    SHAPE_PAIRS,
};

static const struct {
    const char *name;
    enum shape shape;
} parts[] = {
    {"base", SHAPE_TEXT},   {"default_tools", SHAPE_FLAG}, {"env", SHAPE_PAIRS}, {"apt", SHAPE_LIST},
    {"files", SHAPE_PAIRS}, {"pip", SHAPE_LIST},           {"npm", SHAPE_LIST},  {"commands", SHAPE_LIST},
};

static const char *const shape_names[] = {
    [SHAPE_TEXT] = "one name",
    [SHAPE_FLAG] = "true or false",
    [SHAPE_LIST] = "a list, with \"- \" before each item",
    [SHAPE_PAIRS] = "lines of the form NAME: VALUE",
};

struct reading {
    yaml_parser_t parser;
    yaml_event_t event; /* the last */
};

#define refuse(reading, err, ...) \
    (error_fill(err, ERROR_INVALID_REQUEST, __VA_ARGS__), \
     error_wrap(err, "line %zu", (reading)->event.start_mark.line + 1))

static bool advance(struct reading *reading, struct error *err)
{
    const yaml_parser_t *parser = &reading->parser;
    yaml_event_delete(&reading->event);
    if (yaml_parser_parse(&reading->parser, &reading->event))
        return true;
    if (parser->error == YAML_READER_ERROR) {
        error_fill(err, ERROR_INVALID_REQUEST, "byte %zu: %s", parser->problem_offset + 1, parser->problem);
        return error_hint(err, "Save it as plain text in UTF-8.");
    }
    error_fill(err, ERROR_INVALID_REQUEST, "line %zu: %s", parser->problem_mark.line + 1,
               parser->problem ?: "it is not YAML");
    return error_hint(
        err, "Indent with spaces, not tabs. Put quotes around text that holds \": \" or begins with a sign.");
}

/* NULL unless the last event is text. A tag would be dropped from the front of a command such as `! grep x`.
 */
static const char *scalar(const struct reading *reading)
{
    const yaml_event_t *event = &reading->event;
    const char *text = (const char *)event->data.scalar.value;
    return event->type == YAML_SCALAR_EVENT && !event->data.scalar.tag && !event->data.scalar.anchor
                   && strlen(text) == event->data.scalar.length
               ? text
               : NULL;
}

static bool is_null(const struct reading *reading)
{
    return scalar(reading) && reading->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE
           && text_equal(scalar(reading), "null");
}

static json_t *read_text(const struct reading *reading, const char *name, struct error *err)
{
    json_t *text = is_null(reading) ? NULL : json_string(scalar(reading));
    if (!text && !refuse(reading, err, "%s can hold only text", name))
        error_fill_hint(
            err, "Put quotes around text that is null, holds \": \", or begins with one of ! & * [ {.");
    return text;
}

static bool read_list(struct reading *reading, const char *name, json_t *list, struct error *err)
{
    while (advance(reading, err)) {
        if (reading->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (json_array_append_new(list, read_text(reading, name, err)) < 0)
            break;
    }
    return false;
}

static bool read_pairs(struct reading *reading, const char *name, json_t *pairs, struct error *err)
{
    while (advance(reading, err)) {
        if (reading->event.type == YAML_MAPPING_END_EVENT)
            return true;
        json_auto_t *key = read_text(reading, name, err);
        if (key && json_object_get(pairs, json_string_value(key)))
            return refuse(reading, err, "%s has %.100s twice", name, json_string_value(key));
        if (!key || !advance(reading, err)
            || json_object_set_new(pairs, json_string_value(key), read_text(reading, name, err)) < 0)
            break;
    }
    return false;
}

static json_t *read_flag(const char *text)
{
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "yes") == 0)
        return json_true();
    return strcasecmp(text, "false") == 0 || strcasecmp(text, "no") == 0 ? json_false() : NULL;
}

static json_t *read_value(struct reading *reading, const char *name, enum shape shape, struct error *err)
{
    const char *text = scalar(reading);
    yaml_event_type_t type = reading->event.type;
    json_auto_t *value = NULL;
    if (is_null(reading) || (text && !*text))
        return json_null();
    if (shape == SHAPE_TEXT && text)
        return read_text(reading, name, err);
    if (shape == SHAPE_FLAG && text && read_flag(text))
        return read_flag(text);
    if (shape == SHAPE_LIST && type == YAML_SEQUENCE_START_EVENT)
        return read_list(reading, name, value = json_array(), err) ? TAKE(value) : NULL;
    if (shape == SHAPE_PAIRS && type == YAML_MAPPING_START_EVENT)
        return read_pairs(reading, name, value = json_object(), err) ? TAKE(value) : NULL;
    (void)refuse(reading, err, "%s must be %s", name, shape_names[shape]);
    return NULL;
}

static bool read_part(struct reading *reading, json_t *recipe, struct error *err)
{
    const char *name = scalar(reading) ?: "";
    for (size_t i = 0; i < COUNT(parts); i++) {
        if (!text_equal(name, parts[i].name))
            continue;
        if (json_object_get(recipe, name))
            return refuse(reading, err, "%s is given twice", name);
        return advance(reading, err)
               && json_object_set_new(recipe, parts[i].name,
                                      read_value(reading, parts[i].name, parts[i].shape, err))
                      == 0;
    }
    return refuse(reading, err, "a recipe has no part named \"%.100s\"", name)
           || error_hint(err, "The parts are base, default_tools, env, files, apt, pip, npm and commands.");
}

static bool read_recipe(struct reading *reading, json_t *recipe, struct error *err)
{
    do {
        if (!advance(reading, err))
            return false;
    } while (reading->event.type == YAML_STREAM_START_EVENT
             || reading->event.type == YAML_DOCUMENT_START_EVENT);
    if (reading->event.type != YAML_MAPPING_START_EVENT)
        return refuse(reading, err, "this is not a recipe")
               || error_hint(
                   err, "A recipe is YAML, with lines such as \"base: minimal\" and \"pip: [requests]\".");
    while (reading->event.type != YAML_DOCUMENT_END_EVENT)
        if (!advance(reading, err)
            || (reading->event.type != YAML_MAPPING_END_EVENT
                && reading->event.type != YAML_DOCUMENT_END_EVENT && !read_part(reading, recipe, err)))
            return false;
    return advance(reading, err)
           && (reading->event.type == YAML_STREAM_END_EVENT
               || refuse(reading, err, "a file can hold only one recipe"));
}

/* JSON spells an emoji as two escapes, and YAML as one. In valid JSON, every backslash begins an escape. */
static void put_as_yaml(struct buffer *out, struct bytes text)
{
    AUTO_BUFFER copy = {0};
    buffer_put(&copy, text.data, text.length);
    const char *at = buffer_text(&copy);
    at += text_starts_with(at, "\ufeff") ? strlen("\ufeff") : 0;
    json_auto_t *json = strlen(buffer_text(&copy)) == text.length ? json_loads(at, 0, NULL) : NULL;
    if (!json)
        buffer_put(out, text.data, text.length);
    for (size_t length; json && *at; at += length) {
        bool is_pair = strncasecmp(at, "\\ud", 3) == 0 && strchr("89abAB", at[3]);
        length = *at == '\\' ? 2 : 1;
        if (!is_pair) {
            buffer_put(out, at, length);
            continue;
        }
        length = strlen("\\ud83d\\udc69");
        AUTO_FREE char *quoted = memory_format("\"%.*s\"", (int)length, at);
        json_auto_t *character = json_loads(quoted, JSON_DECODE_ANY, NULL);
        buffer_put_text(out, json_string_value(character) ?: "");
    }
}

json_t *recipe_file_parse(struct bytes text, struct error *err)
{
    struct reading reading = {0};
    json_auto_t *recipe = json_object();
    if (!yaml_parser_initialize(&reading.parser))
        abort();
    AUTO_BUFFER yaml = {0};
    put_as_yaml(&yaml, text);
    yaml_parser_set_input_string(&reading.parser, (const uint8_t *)buffer_text(&yaml), yaml.length);
    bool read = read_recipe(&reading, recipe, err);
    /* Both come with text that was copied from a page, and the first cannot be seen. */
    if (!read && bytes_contain(text, "\u00a0"))
        error_fill_hint(err, "The file has no-break spaces. Replace them with ordinary ones.");
    else if (!read && bytes_contain(text, "```"))
        error_fill_hint(err, "If the recipe is between lines of ```, remove those.");
    yaml_event_delete(&reading.event);
    yaml_parser_delete(&reading.parser);
    return read ? TAKE(recipe) : NULL;
}
