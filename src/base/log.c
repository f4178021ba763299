#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

static void log_line(const char *level, const char *message)
{
    char time[CLOCK_TEXT_SIZE];
    AUTO_BUFFER line = {0};
    buffer_put_format(&line, "%s %s %s: ", clock_format(clock_wall(), time), program_invocation_short_name,
                      level);
    text_put_printable(&line, bytes_of_text(message));
    buffer_put_u8(&line, '\n');
    fwrite(line.data, 1, line.length, stderr);
}

void log_info(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    log_line("info", message);
}

void log_error(const struct error *err)
{
    char message[sizeof(*err) + 8];
    snprintf(message, sizeof(message), "%s%s%s", err->message, err->hint[0] ? ". " : "", err->hint);
    log_line("error", message);
}
