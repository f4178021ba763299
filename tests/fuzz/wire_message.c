/* Whatever a decoder accepts, the encoder writes back as the input's first bytes, flags apart. */
#include <string.h>

#include "wire/message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compare(struct bytes input, struct buffer *again)
{
    if (again->length > input.length)
        abort();
    for (size_t i = 0; i < again->length; i++)
        if (again->data[i] != input.data[i] && again->data[i] != (input.data[i] != 0))
            abort();
    buffer_clear(again);
}

#define ROUND_TRIP(name, value) \
    (message_get_##name(input, value) && (message_put_##name(&again, value), compare(input, &again), true))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    AUTO_BUFFER again = {0};
    struct message_error error;
    struct message_output output;
    struct message_exit ending;
    struct message_entry entry;
    struct message_details details;
    struct message_change change;
    struct process_request process;
    struct file_request file;
    struct message_destination destination;
    struct message_amendment amendment;
    struct command command;
    (void)ROUND_TRIP(error, &error);
    (void)ROUND_TRIP(output, &output);
    (void)ROUND_TRIP(exit, &ending);
    (void)ROUND_TRIP(details, &details);
    (void)ROUND_TRIP(change, &change);
    (void)ROUND_TRIP(process_request, &process);
    (void)ROUND_TRIP(file_request, &file);
    (void)ROUND_TRIP(destination, &destination);
    if (message_get_amendment(&(struct reader){input}, &amendment)) {
        message_put_amendment(&again, &amendment);
        compare(input, &again);
    }
    if (ROUND_TRIP(entry, &entry) && message_path_descends(entry.path)
        && (entry.path[0] == '/' || strstr(entry.path, "/../")))
        abort();
    if (ROUND_TRIP(command, &command))
        command_free_lists(&command);
    return 0;
}
