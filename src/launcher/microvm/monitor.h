/* QEMU's monitor, which speaks QMP. QEMU may be hostile and the launcher is root, so nothing is parsed: an
 * answer is one line of bounded length, which is searched for fixed text. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct monitor {
    int fd;
    int64_t deadline; /* for every wait */
    unsigned asked;
    struct buffer input;
    struct buffer answer; /* the last one */
};

/* `arguments` is what stands between the braces of a JSON object. */
MUST_USE bool monitor_ask(struct monitor *monitor, const char *command, const char *arguments,
                          struct error *err);
/* Gives QEMU a copy of `fd`, which the next migration can name as MONITOR_STREAM. */
MUST_USE bool monitor_give_stream(struct monitor *monitor, int fd, struct error *err);
#define MONITOR_STREAM "\"uri\": \"fd:stream\""
bool monitor_answer_has(const struct monitor *monitor, const char *text);
void monitor_close(struct monitor *monitor);
