#include "cli/progress.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/output.h"

#define QUIET_TIME 250
#define ERASE_LINE "\r\x1b[K"
/* A line that wrapped could not be erased. */
#define WITHOUT_WRAPPING(text) "\x1b[?7l" text "\x1b[?7h"

static bool has_terminal(void)
{
    const char *kind = cli_variable("TERM");
    return isatty(STDERR_FILENO) && !(kind && text_equal(kind, "dumb"));
}

void progress_set(struct progress *progress, const char *text)
{
    buffer_clear(&progress->text);
    text_put_printable(&progress->text, bytes_of_text(text));
    if (!progress->started)
        progress->started = clock_now();
}

void progress_step(struct progress *progress, const char *text)
{
    progress_set(progress, text);
    if (!has_terminal())
        output_notice("%s", text);
}

void progress_tick(struct progress *progress)
{
    int64_t now = clock_now();
    int64_t elapsed = now - progress->started;
    if (!progress->started || elapsed < QUIET_TIME || now - progress->drawn < PROGRESS_INTERVAL
        || !has_terminal())
        return;

    AUTO_BUFFER amount = {0};
    int seconds = (int)(elapsed / CLOCK_SECOND);
    if (progress->bytes > 0)
        buffer_put_format(&amount, "%.1f MiB  ", (double)progress->bytes / MIB);
    fprintf(stderr, ERASE_LINE WITHOUT_WRAPPING("%c %d:%02d  %s%s"), "|/-\\"[elapsed / PROGRESS_INTERVAL % 4],
            seconds / 60, seconds % 60, buffer_text(&amount), buffer_text(&progress->text));
    progress->drawn = now;
}

void progress_clear(struct progress *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, stderr);
    progress->drawn = 0;
}

void progress_end(struct progress *progress)
{
    progress_clear(progress);
    buffer_free(&progress->text);
}
