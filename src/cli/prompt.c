#include "cli/prompt.h"

#include <strings.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "cli/interrupt.h"
#include "cli/output.h"

const struct cli_option prompt_options[] = {
    {"yes", CLI_FLAG, NULL, "Do not ask first", 'y'},
    {0},
};

static bool read_more(struct buffer *text, size_t length, size_t limit, bool *ended, struct error *err)
{
    struct pollfd watched[] = {{interrupt_catch(err), POLLIN}, {STDIN_FILENO, POLLIN}};
    if (watched[0].fd < 0)
        return false;
    if (io_poll(watched, COUNT(watched), CLOCK_NEVER) < 0)
        return error_errno(err, "Waiting for standard input");
    if (!interrupt_check(err))
        return false;
    ssize_t count = io_read_into(STDIN_FILENO, text, length);
    if (count < 0 && errno != EAGAIN)
        return error_errno(err, "Reading standard input");
    *ended = count == 0;
    return text->length <= limit
           || error_set(err, ERROR_TOO_LARGE, "The input is longer than %zu KiB", limit / KIB);
}

bool prompt_read_line(struct buffer *line, size_t limit, bool *ended, struct error *err)
{
    AUTO_BUFFER read = {0};
    bool last = false;
    while (!last && (read.length == 0 || read.data[read.length - 1] != '\n'))
        if (!read_more(&read, 1, limit, &last, err))
            return false;
    size_t length = read.length;
    *ended = length == 0;
    while (length > 0 && (read.data[length - 1] == '\n' || read.data[length - 1] == '\r'))
        length--;
    buffer_clear(line);
    buffer_put(line, buffer_text(&read), length);
    return true;
}

bool prompt_read_all(struct buffer *text, size_t limit, struct error *err)
{
    for (bool ended = false; !ended;)
        if (!read_more(text, 64 * KIB, limit, &ended, err))
            return false;
    return true;
}

bool prompt_confirm(const char *question, struct error *err)
{
    if (!isatty(STDIN_FILENO)) {
        error_fill(err, ERROR_INVALID_REQUEST, "Nothing was changed, as there is no terminal to ask on");
        return error_hint(err, "Add --yes to go ahead.");
    }
    bool ended;
    AUTO_BUFFER answer = {0};
    AUTO_FREE char *asked = memory_format("%s [y/N] ", question);
    return output_write(STDERR_FILENO, bytes_of_text(asked), err)
           && prompt_read_line(&answer, 4 * KIB, &ended, err)
           && (strcasecmp(buffer_text(&answer), "y") == 0 || strcasecmp(buffer_text(&answer), "yes") == 0
               || error_set(err, ERROR_INVALID_REQUEST, "Nothing was changed"));
}
