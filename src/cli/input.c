/* Each piece is a request of its own, so nothing stays open while a user thinks, and a proxy that gathers
 * bodies does no harm. */
#include "cli/input.h"

#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "cli/terminal.h"

#define MAX_PIECE MIB
/* After a read this large, more is likely to follow within a moment, and is worth waiting for. */
#define BULK_READ (4 * KIB)
#define BULK_WAIT 2

bool input_exists(void)
{
    struct stat input;
    struct stat null;
    return fstat(STDIN_FILENO, &input) < 0 || stat("/dev/null", &null) < 0 || !S_ISCHR(input.st_mode)
           || input.st_rdev != null.st_rdev;
}

static bool post(struct client *client, const struct input *input, const char *action, const json_t *json,
                 struct bytes content, struct error *err)
{
    AUTO_FREE char *path = memory_format("%s/%s", input->process, action);
    return client_call(client, &(struct client_request){"POST", path, json, content}, NULL, err);
}

static bool read_piece(struct buffer *piece, bool *ended, struct error *err)
{
    ssize_t count;
    do {
        count = io_read_into(STDIN_FILENO, piece, MAX_PIECE - piece->length);
        if (count < 0 && errno != EAGAIN)
            return error_errno(err, "reading standard input");
    } while (count >= (ssize_t)BULK_READ && piece->length < MAX_PIECE
             && io_wait(STDIN_FILENO, POLLIN, clock_after(BULK_WAIT)));
    *ended = count == 0;
    return true;
}

static bool forward_piece(struct client *client, struct input *input, struct error *err)
{
    AUTO_BUFFER piece = {0};
    bool ended;
    if (!read_piece(&piece, &ended, err))
        return false;
    bool sent = post(client, input, ended ? "input?close=true" : "input", NULL, buffer_bytes(&piece), err);
    input->forward = sent && !ended;
    /* A command need not read all of its input. */
    return sent || err->code == ERROR_CONFLICT || error_wrap(err, "passing on standard input");
}

static void forward_size(struct client *client, const struct input *input)
{
    struct signalfd_siginfo signal;
    struct error ignored;
    if (read(input->resizes, &signal, sizeof(signal)) < 0)
        return;
    json_auto_t *size = terminal_size();
    post(client, input, "resize", size, (struct bytes){0}, &ignored);
}

void input_forward(struct client *client, int stop, void *context)
{
    struct input *input = context;
    for (;;) {
        struct pollfd watched[] = {
            {stop, POLLIN}, {input->resizes, POLLIN}, {input->forward ? STDIN_FILENO : -1, POLLIN}};
        if (io_poll(watched, COUNT(watched), CLOCK_NEVER) < 0 || watched[0].revents)
            return;
        if (watched[1].revents)
            forward_size(client, input);
        if (watched[2].revents && !forward_piece(client, input, &input->failure))
            break;
    }

    /* A call that failed because the helper was told to stop is no failure. */
    struct error ignored;
    json_auto_t *kill = json_pack("{s:i}", "signal", 9);
    input->failed = !io_wait(stop, POLLIN, clock_now());
    if (input->failed)
        post(client, input, "signal", kill, (struct bytes){0}, &ignored);
}
