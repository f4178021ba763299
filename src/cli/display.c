#include "cli/display.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/output.h"

/* Tables and progress bars need these, and none of them leads back to an earlier line. */
#define LAYOUT "\n\r\t\b"

struct display display_on(int fd, bool raw)
{
    return (struct display){fd, !raw && isatty(fd)};
}

static size_t unfinished_length(struct bytes text)
{
    for (size_t length = 1; length <= MIN(text.length, (size_t)3); length++) {
        uint8_t byte = text.data[text.length - length];
        if ((byte & 0xc0) != 0x80)
            return byte >= 0xf0 || (byte >= 0xe0 && length < 3) || (byte >= 0xc0 && length < 2) ? length : 0;
    }
    return 0;
}

static bool write_escaped(int fd, struct bytes text, struct error *err)
{
    AUTO_BUFFER shown = {0};
    size_t start = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (!text.data[i] || !strchr(LAYOUT, text.data[i]))
            continue;
        text_put_printable(&shown, (struct bytes){text.data + start, i - start});
        buffer_put(&shown, text.data + i, 1);
        start = i + 1;
    }
    text_put_printable(&shown, (struct bytes){text.data + start, text.length - start});
    return output_write(fd, buffer_bytes(&shown), err);
}

bool display_write(struct display *display, struct bytes piece, struct error *err)
{
    if (!display->escaping || piece.length == 0)
        return output_write(display->fd, piece, err);
    AUTO_BUFFER text = {0};
    buffer_put(&text, display->held, display->held_length);
    buffer_put(&text, piece.data, piece.length);
    display->held_length = unfinished_length(buffer_bytes(&text));
    size_t whole = text.length - display->held_length;
    memcpy(display->held, text.data + whole, display->held_length);
    return write_escaped(display->fd, (struct bytes){text.data, whole}, err);
}

bool display_finish(struct display *display, struct error *err)
{
    struct bytes rest = {display->held, display->held_length};
    display->held_length = 0;
    return write_escaped(display->fd, rest, err);
}
