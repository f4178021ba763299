#include "launcher/microvm/monitor.h"

#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/socket.h"
#include "base/text.h"

#define MAX_LINE (64 * KIB)

static bool read_line(struct monitor *monitor, struct error *err)
{
    struct buffer *input = &monitor->input;
    for (;;) {
        const uint8_t *end = input->length > 0 ? memchr(input->data, '\n', input->length) : NULL;
        if (end) {
            size_t length = (size_t)(end - input->data);
            buffer_clear(&monitor->answer);
            buffer_put(&monitor->answer, input->data, length);
            buffer_drop(input, length + 1);
            return true;
        }
        if (input->length > MAX_LINE)
            return error_set(err, ERROR_SANDBOX_FAULT, "QEMU's answer is too long");
        if (clock_now() > monitor->deadline || !io_wait(monitor->fd, POLLIN, monitor->deadline))
            return error_set(err, ERROR_TIMEOUT, "QEMU did not answer in time");
        if (io_read_into(monitor->fd, input, 4 * KIB) <= 0)
            return error_set(err, ERROR_SANDBOX_FAULT, "QEMU ended");
    }
}

/* Commands are numbered, so that events, and late answers to earlier commands, are passed over. */
static bool ask(struct monitor *monitor, const char *command, const char *arguments, const int *fd,
                struct error *err)
{
    AUTO_FREE char *id = memory_format("\"id\": \"%u\"", ++monitor->asked);
    AUTO_FREE char *request =
        memory_format("{\"execute\": \"%s\", \"arguments\": {%s}, %s}\n", command, arguments, id);
    if (!socket_send(monitor->fd, bytes_of_text(request), fd, fd ? 1 : 0, monitor->deadline))
        return error_set(err, ERROR_SANDBOX_FAULT, "writing to QEMU: %m");
    do {
        if (!read_line(monitor, err))
            return false;
    } while (!monitor_answer_has(monitor, id));
    if (monitor_answer_has(monitor, "\"return\": "))
        return true;
    AUTO_BUFFER why = {0};
    text_put_printable(&why, buffer_bytes(&monitor->answer));
    return error_set(err, ERROR_INTERNAL, "QEMU refused %s: %.400s", command, buffer_text(&why));
}

bool monitor_ask(struct monitor *monitor, const char *command, const char *arguments, struct error *err)
{
    return ask(monitor, command, arguments, NULL, err);
}

bool monitor_give_stream(struct monitor *monitor, int fd, struct error *err)
{
    return ask(monitor, "getfd", "\"fdname\": \"stream\"", &fd, err);
}

bool monitor_answer_has(const struct monitor *monitor, const char *text)
{
    return bytes_contain(buffer_bytes(&monitor->answer), text);
}

void monitor_close(struct monitor *monitor)
{
    fd_close(&monitor->fd);
    buffer_free(&monitor->input);
    buffer_free(&monitor->answer);
}
