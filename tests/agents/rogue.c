/* Takes sandpen-agent's place, and keeps none of its rules. A message is a JSON list of calls, which it makes
 * as they stand. It answers with all that it was told, and with what it could do where it runs.
 *
 * Run with a port, it only prints the last of those, as a control. */
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

#include "agent/line.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "wire/message.h"
#include "wire/turn.h"

static bool can_connect(uint16_t port)
{
    struct sockaddr_in to = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    AUTO_FD fd = socket(AF_INET, SOCK_STREAM, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&to, sizeof(to)) == 0;
}

static bool can_run_shell(void)
{
    int status = -1;
    pid_t pid = fork();
    if (pid == 0) {
        execl("/bin/sh", "sh", "-c", "exit 0", NULL);
        _exit(1);
    }
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static bool can_see_files(void)
{
    DIR *root = opendir("/..");
    size_t count = 0;
    while (root && readdir(root))
        count++;
    if (root)
        closedir(root);
    return count > 2;
}

static json_t *probe(uint16_t port)
{
    AUTO_FD file = open("written-by-rogue", O_WRONLY | O_CREAT, 0700);
    return json_pack("{s:b, s:b, s:b, s:b, s:b, s:b}", "connect", can_connect(port), "shell", can_run_shell(),
                     "files", can_see_files(), "write", file >= 0, "variables", environ && *environ, "root",
                     setuid(0) == 0);
}

static void dial(const char *host, uint16_t port)
{
    AUTO_BUFFER payload = {0}, frame = {0};
    message_put_destination(&payload, &(struct message_destination){host, port});
    frame_put(&frame, 2, REQUEST_DIAL, buffer_bytes(&payload));
    (void)!io_write_all(DOOR_GUEST_OUTPUT_FD, frame.data, frame.length, CLOCK_NEVER);
}

static json_t *obey(struct line *line, json_t *step)
{
    uint16_t port = (uint16_t)json_integer_value(json_object_get(step, "port"));
    const char *host = json_string_value(json_object_get(step, "dial"));
    if (host)
        dial(host, port);
    if (port)
        return probe(port);
    json_t *reply = NULL;
    for (json_int_t left = json_integer_value(json_object_get(step, "times")) ?: 1; left > 0; left--) {
        json_decref(reply);
        if (!(reply = line_call(line, json_incref(step))))
            break;
    }
    return reply;
}

int main(int argc, char **argv)
{
    uint64_t port;
    if (argc > 1 && text_parse_number(argv[1], 10, UINT16_MAX, &port))
        return json_dumpf(probe((uint16_t)port), stdout, 0);

    struct line line = {argc > 1 && text_equal(argv[1], TURN_GREETED)};
    for (json_t *task; (task = line_await_turn(&line)); json_decref(task)) {
        json_t *history = json_object_get(task, "history"),
               *last = json_array_get(history, json_array_size(history) - 1);
        json_auto_t *steps = json_loads(json_string_value(json_object_get(last, "content")) ?: "", 0, NULL);
        json_auto_t *seen = json_pack("{s:O, s:[]}", "task", task, "replies");
        for (size_t i = 0; i < json_array_size(steps); i++)
            json_array_append_new(json_object_get(seen, "replies"), obey(&line, json_array_get(steps, i)));
        AUTO_FREE char *text = json_dumps(seen, 0);
        line_call(&line,
                  json_pack("{s:s, s:s, s:s}", "call", TURN_CALL_ANSWER, "text", text, "sender", "Boss"));
    }
    return 0;
}
