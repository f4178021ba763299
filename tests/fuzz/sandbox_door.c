/* The host's end of a door: whatever a guest sends after its greeting, and what the host makes of it. */
#include <fcntl.h>

#include "base/io.h"
#include "sandbox/outcome.h"
#include "sandbox/request.h"
#include "wire/handshake.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int to_guest[2], to_host[2];
    if (size > 32 * KIB || pipe2(to_guest, O_NONBLOCK) < 0 || pipe2(to_host, O_NONBLOCK) < 0)
        return -1;
    AUTO_FD guest_input = to_guest[0];
    AUTO_FD guest_output = to_host[1];
    struct error err;
    AUTO(door) door = door_new(to_host[0], to_guest[1], true, &err);
    AUTO_BUFFER greeting = {0};
    AUTO_BUFFER answer = {0};
    if (io_read_into(guest_input, &greeting, KIB) <= 0 || !handshake_answer_hello(&greeting, &answer)
        || !io_write_all(guest_output, answer.data, answer.length, 0)
        || door_serve(door, -1, CLOCK_NEVER, &err) != DOOR_GREETED)
        abort();

    const struct patience *now = PATIENCE_FOR(0);
    AUTO(door_stream) stream = door_open(door, REQUEST_RUN, (struct bytes){0}, now, &err);
    door_stream_close(door_open(door, REQUEST_READ, (struct bytes){0}, now, &err));
    if (!io_write_all(guest_output, data, size, 0))
        abort();
    fd_close(&guest_output);
    for (enum door_event event = DOOR_NOTHING; event == DOOR_NOTHING || event == DOOR_CALLED;)
        event = door_serve(door, -1, CLOCK_NEVER, &err);

    struct evidence evidence = {.exit.code = 1};
    struct message_output output;
    for (struct frame message; request_next(stream, &message, now, &err);)
        if (message_get_output(message.payload, &output))
            evidence_note_output(&evidence, &output);
    outcome_judge(&evidence);
    evidence_free(&evidence);
    return 0;
}
