#include "wire/message.h"

#include <string.h>

#include "base/memory.h"

void message_put_error(struct buffer *out, const struct message_error *error)
{
    AUTO_FREE char *text = memory_copy(error->text, strnlen(error->text, MESSAGE_MAX_TEXT));
    buffer_put_u32(out, error->number);
    buffer_put_string(out, text);
}

bool message_get_error(struct bytes payload, struct message_error *error)
{
    struct reader reader = {.rest = payload};
    error->number = reader_u32(&reader);
    error->text = reader_string(&reader, MESSAGE_MAX_TEXT);
    return !reader.failed && error->number > 0 && error->number < 4096;
}

void message_put_output(struct buffer *out, const struct message_output *output)
{
    buffer_put_u8(out, output->channel);
    buffer_put_u64(out, output->offset);
    buffer_put_u32(out, (uint32_t)output->data.length);
    buffer_put(out, output->data.data, output->data.length);
}

bool message_get_output(struct bytes payload, struct message_output *output)
{
    struct reader reader = {.rest = payload};
    output->channel = reader_u8(&reader);
    output->offset = reader_u64(&reader);
    output->data = reader_bytes(&reader, reader_u32(&reader));
    return !reader.failed && (output->channel == OUTPUT_STDOUT || output->channel == OUTPUT_STDERR)
           && output->offset <= INT64_MAX / 2;
}

void message_put_exit(struct buffer *out, const struct message_exit *ending)
{
    buffer_put_u8(out, ending->code);
    buffer_put_u8(out, ending->timed_out);
    buffer_put_u64(out, ending->duration_ms);
}

bool message_get_exit(struct bytes payload, struct message_exit *ending)
{
    struct reader reader = {.rest = payload};
    ending->code = reader_u8(&reader);
    ending->timed_out = reader_u8(&reader) != 0;
    ending->duration_ms = reader_u64(&reader);
    return !reader.failed && ending->duration_ms <= INT64_MAX;
}

void message_put_entry(struct buffer *out, const struct message_entry *entry)
{
    buffer_put_string(out, entry->path);
    buffer_put_string(out, entry->target);
    buffer_put_u8(out, entry->type);
    buffer_put_u32(out, entry->mode);
    buffer_put_u64(out, entry->size);
    buffer_put_u64(out, (uint64_t)entry->modified_ms);
    buffer_put(out, entry->details.data, entry->details.length);
}

bool message_get_entry(struct bytes payload, struct message_entry *entry)
{
    struct reader reader = {.rest = payload};
    entry->path = reader_string(&reader, MESSAGE_MAX_PATH);
    entry->target = reader_string(&reader, MESSAGE_MAX_PATH);
    entry->type = reader_u8(&reader);
    entry->mode = reader_u32(&reader);
    entry->size = reader_u64(&reader);
    entry->modified_ms = (int64_t)reader_u64(&reader);
    entry->details = reader.rest;
    return !reader.failed && entry->type <= ENTRY_OTHER && entry->mode <= 07777 && entry->size <= INT64_MAX;
}

void message_put_details(struct buffer *out, const struct message_details *details)
{
    buffer_put_string(out, details->owner);
    buffer_put_string(out, details->group);
    buffer_put_string(out, details->real_path);
    buffer_put_string(out, details->attributes);
    buffer_put_u32(out, details->uid);
    buffer_put_u32(out, details->gid);
    buffer_put_u64(out, (uint64_t)details->accessed_ms);
    buffer_put_u64(out, (uint64_t)details->changed_ms);
}

bool message_get_details(struct bytes payload, struct message_details *details)
{
    struct reader reader = {.rest = payload};
    details->owner = reader_string(&reader, MESSAGE_MAX_USER);
    details->group = reader_string(&reader, MESSAGE_MAX_USER);
    details->real_path = reader_string(&reader, MESSAGE_MAX_PATH);
    details->attributes = reader_string(&reader, MESSAGE_MAX_ATTRIBUTES);
    details->uid = reader_u32(&reader);
    details->gid = reader_u32(&reader);
    details->accessed_ms = (int64_t)reader_u64(&reader);
    details->changed_ms = (int64_t)reader_u64(&reader);
    return !reader.failed;
}

void message_put_change(struct buffer *out, const struct message_change *change)
{
    buffer_put_u8(out, change->kind);
    buffer_put_string(out, change->path);
}

bool message_get_change(struct bytes payload, struct message_change *change)
{
    struct reader reader = {.rest = payload};
    change->kind = reader_u8(&reader);
    change->path = reader_string(&reader, MESSAGE_MAX_PATH);
    return !reader.failed && change->kind <= CHANGE_OVERFLOW;
}

void message_put_destination(struct buffer *out, const struct message_destination *destination)
{
    buffer_put_string(out, destination->host);
    buffer_put_u32(out, destination->port);
}

bool message_get_destination(struct bytes payload, struct message_destination *destination)
{
    struct reader reader = {payload};
    destination->host = reader_string(&reader, MESSAGE_MAX_TEXT);
    uint32_t port = reader_u32(&reader);
    destination->port = (uint16_t)port;
    return !reader.failed && port <= UINT16_MAX;
}

void message_put_amendment(struct buffer *out, const struct message_amendment *amendment)
{
    buffer_put_u8(out, amendment->kind);
    buffer_put_string(out, amendment->path);
    buffer_put_string(out, amendment->text);
    buffer_put_string(out, amendment->other);
}

bool message_get_amendment(struct reader *reader, struct message_amendment *amendment)
{
    amendment->kind = reader_u8(reader);
    amendment->path = reader_string(reader, MESSAGE_MAX_PATH);
    amendment->text = reader_string(reader, MESSAGE_MAX_AMENDMENTS);
    amendment->other = reader_string(reader, MESSAGE_MAX_PATH);
    return !reader->failed && amendment->kind <= AMEND_LINES;
}

void message_put_process_request(struct buffer *out, const struct process_request *request)
{
    buffer_put_u64(out, request->id);
    buffer_put_u32(out, request->flags);
    buffer_put_u64(out, request->value);
}

bool message_get_process_request(struct bytes payload, struct process_request *request)
{
    struct reader reader = {.rest = payload};
    request->id = reader_u64(&reader);
    request->flags = reader_u32(&reader);
    request->value = reader_u64(&reader);
    return !reader.failed;
}

void message_put_file_request(struct buffer *out, const struct file_request *request)
{
    buffer_put_string(out, request->user);
    buffer_put_string(out, request->path);
    buffer_put_string(out, request->other);
    buffer_put_u32(out, request->flags);
    buffer_put_u32(out, request->mode);
    buffer_put_u32(out, request->depth);
    buffer_put_u64(out, request->offset);
    buffer_put_u64(out, request->length);
}

bool message_get_file_request(struct bytes payload, struct file_request *request)
{
    struct reader reader = {.rest = payload};
    request->user = reader_string(&reader, MESSAGE_MAX_USER);
    request->path = reader_string(&reader, MESSAGE_MAX_PATH);
    request->other = reader_string(&reader, MESSAGE_MAX_PATH);
    request->flags = reader_u32(&reader);
    request->mode = reader_u32(&reader);
    request->depth = reader_u32(&reader);
    request->offset = reader_u64(&reader);
    request->length = reader_u64(&reader);
    return !reader.failed && request->mode <= 07777 && request->depth <= MESSAGE_MAX_DEPTH
           && request->offset <= INT64_MAX;
}

static void put_list(struct buffer *out, const char **list)
{
    uint32_t count = 0;
    while (list[count])
        count++;
    buffer_put_u32(out, count);
    for (uint32_t i = 0; i < count; i++)
        buffer_put_string(out, list[i]);
}

static const char **get_list(struct reader *reader)
{
    const size_t smallest_string = sizeof(uint32_t) + 1;
    size_t count = reader_u32(reader);
    if (count > reader->rest.length / smallest_string) {
        reader->failed = true;
        count = 0;
    }
    const char **list = (const char **)memory_zeroed(count + 1, sizeof(*list));
    for (size_t i = 0; i < count; i++)
        list[i] = reader_string(reader, MESSAGE_MAX_ARGUMENT);
    return list;
}

void message_put_command(struct buffer *out, const struct command *command)
{
    buffer_put_string(out, command->user);
    buffer_put_string(out, command->cwd);
    buffer_put_u8(out, command->shell);
    buffer_put_u32(out, (uint32_t)command->rows << 16 | command->columns);
    buffer_put_u64(out, command->timeout_ms);
    put_list(out, command->argv);
    put_list(out, command->env);
}

bool message_get_command(struct bytes payload, struct command *command)
{
    struct reader reader = {.rest = payload};
    command->user = reader_string(&reader, MESSAGE_MAX_USER);
    command->cwd = reader_string(&reader, MESSAGE_MAX_PATH);
    command->shell = reader_u8(&reader) != 0;
    uint32_t size = reader_u32(&reader);
    command->rows = (uint16_t)(size >> 16);
    command->columns = (uint16_t)size;
    command->timeout_ms = reader_u64(&reader);
    command->argv = get_list(&reader);
    command->env = get_list(&reader);
    if (reader.failed || !command->argv[0] || command->timeout_ms > INT64_MAX) {
        command_free_lists(command);
        return false;
    }
    return true;
}

void command_free_lists(struct command *command)
{
    free((void *)TAKE(command->argv));
    free((void *)TAKE(command->env));
}

bool message_path_descends(const char *path)
{
    for (;; path++) {
        size_t length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") >= length)
            return false;
        path += length;
        if (*path == '\0')
            return true;
    }
}
