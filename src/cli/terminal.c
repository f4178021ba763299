#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <termios.h>

#include "base/auto.h"

static struct termios original;
static bool is_raw;

json_t *terminal_size(void)
{
    struct winsize size = {0};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (ioctl(fd, TIOCGWINSZ, &size) == 0)
            break;
    return json_pack("{s:i, s:i}", "rows", size.ws_row ? size.ws_row : 24, "cols",
                     size.ws_col ? size.ws_col : 80);
}

void terminal_make_raw(void)
{
    if (is_raw || tcgetattr(STDIN_FILENO, &original) < 0)
        return;
    struct termios raw = original;
    cfmakeraw(&raw);
    is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
}

void terminal_restore(void)
{
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &original);
    is_raw = false;
}
