#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

static bool as_json;

void log_use_json(void)
{
    as_json = true;
}

static void put_json_field(struct buffer *line, struct log_field field)
{
    AUTO_BUFFER text = {0};
    text_put_printable(&text, bytes_of_text(field.value));
    const char *quote = field.is_number ? "" : "\"";
    buffer_put_format(line, "%s\"%s\":%s", line->length ? "," : "{", field.name, quote);
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\')
            buffer_put_u8(line, '\\');
        buffer_put_u8(line, text.data[i]);
    }
    buffer_put_text(line, quote);
}

static void log_line(const char *level, const char *message, const struct log_field *fields)
{
    char time[CLOCK_TEXT_SIZE];
    clock_format(clock_wall(), time);
    AUTO_BUFFER line = {0};
    if (as_json) {
        put_json_field(&line, (struct log_field){"time", time});
        put_json_field(&line, (struct log_field){"level", level});
        put_json_field(&line, (struct log_field){"message", message});
    } else {
        buffer_put_format(&line, "%s %s %s: ", time, program_invocation_short_name, level);
        text_put_printable(&line, bytes_of_text(message));
    }
    for (; fields && fields->name; fields++) {
        if (as_json) {
            put_json_field(&line, *fields);
        } else {
            buffer_put_format(&line, " %s=", fields->name);
            text_put_printable(&line, bytes_of_text(fields->value));
        }
    }
    buffer_put_text(&line, as_json ? "}\n" : "\n");
    fwrite(line.data, 1, line.length, stderr);
}

void log_event(const char *message, const struct log_field *fields)
{
    log_line("info", message, fields);
}

void log_info(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    log_line("info", message, NULL);
}

void log_error(const struct error *err)
{
    char message[sizeof(*err) + 8];
    snprintf(message, sizeof(message), "%s%s%s", err->message, err->hint[0] ? ". " : "", err->hint);
    const struct log_field code[] = {{"code", error_code_name(err->code)}, {NULL}};
    log_line("error", message, as_json ? code : NULL);
}
