#include "http/field.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* A parsed value takes far more memory than its text, so their number is limited as well as the body's size.
 */
#define MAX_VALUES 200000

static uint64_t field_max(const struct field *field)
{
    return field->max ?: field->type == FIELD_SECONDS ? UINT32_MAX : INT64_MAX;
}

static bool refuse(const struct field *field, struct error *err)
{
    static const char *const wanted[] = {
        [FIELD_TEXT] = "a string with no NUL in it",
        [FIELD_BYTES] = "a string",
        [FIELD_FLAG] = "true or false",
        [FIELD_NUMBER] = "a whole number",
        [FIELD_SECONDS] = "a number of seconds",
        [FIELD_OBJECT] = "an object",
        [FIELD_LIST] = "a list",
        [FIELD_ANY] = "present",
    };
    if (field->max)
        return error_set(err, ERROR_INVALID_REQUEST, "%s must be %s from %" PRIu64 " to %" PRIu64,
                         field->name, wanted[field->type], field->min, field->max);
    bool numeric = field->type == FIELD_NUMBER || field->type == FIELD_SECONDS;
    return error_set(err, ERROR_INVALID_REQUEST, "%s must be %s%s", field->name, wanted[field->type],
                     numeric ? ", not negative or huge" : "");
}

static bool take_number(const struct field *field, const json_t *value)
{
    double number = json_number_value(value);
    if (!json_is_number(value) || number < (double)field->min || number > (double)field_max(field))
        return false;
    if (field->type == FIELD_SECONDS) {
        /* Zero often means "no limit", which a tiny time must not become. */
        *(int64_t *)field->target =
            number > 0 && number < 0.001 ? 1 : (int64_t)(number * (double)CLOCK_SECOND + 0.5);
        return true;
    }
    uint64_t whole = json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)number;
    *(uint64_t *)field->target = whole;
    return (double)whole == number && whole <= field_max(field);
}

static bool take(const struct field *field, json_t *value)
{
    const char *text = json_string_value(value);
    switch (field->type) {
    case FIELD_TEXT:
        *(const char **)field->target = text;
        return text && strlen(text) == json_string_length(value);
    case FIELD_BYTES:
        *(struct bytes *)field->target = (struct bytes){(const uint8_t *)text, json_string_length(value)};
        return text != NULL;
    case FIELD_FLAG:
        *(bool *)field->target = json_is_true(value);
        return json_is_boolean(value);
    case FIELD_NUMBER:
    case FIELD_SECONDS:
        return take_number(field, value);
    case FIELD_OBJECT:
    case FIELD_LIST:
    case FIELD_ANY:
        *(json_t **)field->target = value;
        return field->type == FIELD_ANY
               || json_typeof(value) == (field->type == FIELD_LIST ? JSON_ARRAY : JSON_OBJECT);
    }
    return false;
}

static bool refuse_unknown(const char *name, const struct field *fields, struct error *err)
{
    AUTO_BUFFER names = {0};
    for (const struct field *field = fields; field->name; field++)
        buffer_put_format(&names, "%s%s", names.length ? ", " : "", field->name);
    error_fill(err, ERROR_INVALID_REQUEST, "There is no field \"%.100s\"", name);
    return error_hint(err, "The fields are %s.", buffer_text(&names));
}

bool field_read_object(json_t *object, const struct field *fields, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        const struct field *field = fields;
        while (field->name && !text_equal(field->name, name))
            field++;
        if (!field->name)
            return refuse_unknown(name, fields, err);
        if (!json_is_null(value) && !take(field, value))
            return refuse(field, err);
    }
    return true;
}

static bool take_parameter(const struct field *field, json_t *value)
{
    if (field->type == FIELD_TEXT)
        return take(field, value);
    json_t *parsed = json_loads(json_string_value(value), JSON_DECODE_ANY, NULL);
    bool taken = parsed && take(field, parsed);
    json_decref(parsed);
    return taken;
}

bool field_read_query(json_t *query, const struct field *fields, struct error *err)
{
    for (const struct field *field = fields; field->name; field++) {
        json_t *values = json_object_get(query, field->name);
        if (field->type != FIELD_LIST && json_array_size(values) > 1)
            return error_set(err, ERROR_INVALID_REQUEST, "%s is given more than once", field->name);
        if (values
            && !(field->type == FIELD_LIST ? take(field, values)
                                           : take_parameter(field, json_array_get(values, 0))))
            return refuse(field, err);
    }
    return true;
}

static bool is_listed(const char *name, const char *list)
{
    size_t length = strlen(name);
    for (const char *word = list; *word; word += strcspn(word, " "), word += strspn(word, " "))
        if (strcspn(word, " ") == length && memcmp(word, name, length) == 0)
            return true;
    return false;
}

static bool add_parameter(json_t *parameters, struct bytes pair, const char *allowed, struct error *err)
{
    const uint8_t *equals = memchr(pair.data, '=', pair.length);
    struct reader reader = {pair};
    struct bytes raw_name = reader_bytes(&reader, equals ? (size_t)(equals - pair.data) : pair.length);
    reader_bytes(&reader, equals ? 1 : 0);

    AUTO_BUFFER name = {0};
    AUTO_BUFFER value = {0};
    if (!text_put_percent_decoded(&name, raw_name, true)
        || !text_put_percent_decoded(&value, reader.rest, true))
        return error_set(err, ERROR_INVALID_REQUEST, "The query holds a NUL or a malformed %%-escape");
    if (!is_listed(buffer_text(&name), allowed)) {
        error_fill(err, ERROR_INVALID_REQUEST, "There is no parameter \"%.100s\"", buffer_text(&name));
        return error_hint(err, "This route takes: %s.", *allowed ? allowed : "none");
    }
    if (!json_object_get(parameters, buffer_text(&name)))
        json_object_set_new(parameters, buffer_text(&name), json_array());
    json_array_append_new(json_object_get(parameters, buffer_text(&name)),
                          json_string_nocheck(buffer_text(&value)));
    return true;
}

json_t *field_parse_query(const char *query, const char *allowed, struct error *err)
{
    json_t *parameters = json_object();
    while (*(query += strspn(query, "&"))) {
        struct bytes pair = {(const uint8_t *)query, strcspn(query, "&")};
        if (!add_parameter(parameters, pair, allowed, err)) {
            json_decref(parameters);
            return NULL;
        }
        query += pair.length;
    }
    return parameters;
}

/* Never too few: each value but the first follows one of these characters. */
static size_t count_values(struct bytes body)
{
    size_t count = 0;
    bool quoted = false;
    for (size_t i = 0; i < body.length; i++) {
        uint8_t byte = body.data[i];
        i += quoted && byte == '\\';
        quoted ^= byte == '"';
        count += !quoted && (byte == ',' || byte == '[' || byte == '{');
    }
    return count;
}

json_t *field_parse_body(struct bytes body, struct error *err)
{
    size_t mark = strlen(TEXT_BYTE_ORDER_MARK);
    if (body.length >= mark && memcmp(body.data, TEXT_BYTE_ORDER_MARK, mark) == 0)
        body = (struct bytes){body.data + mark, body.length - mark};
    if (body.length == 0)
        return json_object();
    if (count_values(body) > MAX_VALUES) {
        error_fill(err, ERROR_TOO_LARGE, "The body holds more than %d values", MAX_VALUES);
        return NULL;
    }

    json_error_t why;
    json_t *object =
        json_loadb((const char *)body.data, body.length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &why);
    if (json_is_object(object))
        return object;
    /* The text near the fault may be a secret's value. */
    char *quotation = object ? NULL : strstr(why.text, " near '");
    if (quotation)
        *quotation = '\0';
    if (object)
        error_fill(err, ERROR_INVALID_REQUEST, "The body must be a JSON object");
    else
        error_fill(err, ERROR_INVALID_REQUEST, "The body is not JSON in UTF-8: %s, at line %d, column %d",
                   why.text, why.line, why.column);
    json_decref(object);
    return NULL;
}
