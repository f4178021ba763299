#include "guest/amend.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "guest/path.h"
#include "guest/worker.h"

#define MAX_FILE (8 * MIB)

/* A FIFO in the file's place must not hold the sandbox's start up. */
static void read_if_there(const char *path, struct buffer *content)
{
    AUTO_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    while (fd >= 0 && content->length < MAX_FILE && io_read_into(fd, content, 256 * KIB) > 0)
        continue;
}

static bool write_to(const char *path, int how, const struct buffer *content, struct failure *failure)
{
    if (!path_make_parents(path, failure))
        return false;
    AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC | how, 0644);
    return (fd >= 0 && io_write_all(fd, content->data, content->length, CHANNEL_NO_WAIT))
           || failure_errno(failure, path);
}

static bool append(const struct message_amendment *amendment, const struct buffer *old,
                   struct failure *failure)
{
    if (bytes_contain(buffer_bytes(old), amendment->text))
        return true;
    AUTO_BUFFER added = {0};
    if (old->length == 0)
        read_if_there(amendment->other, &added);
    const struct buffer *before = old->length > 0 ? old : &added;
    if (before->length > 0 && before->data[before->length - 1] != '\n')
        buffer_put_u8(&added, '\n');
    buffer_put_text(&added, amendment->text);
    return write_to(amendment->path, O_APPEND, &added, failure);
}

static bool replace_lines(const struct message_amendment *amendment, const struct buffer *old,
                          struct failure *failure)
{
    AUTO_BUFFER new = {0};
    size_t ending = strlen(amendment->other);
    for (const char *line = buffer_text(old), *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        size_t length = (size_t)(end - line);
        if (*line != '#' && length >= ending && memcmp(end - ending, amendment->other, ending) == 0)
            buffer_put_text(&new, amendment->text);
        else
            buffer_put(&new, line, length);
        buffer_put(&new, end, *end != '\0');
    }
    return strcmp(buffer_text(&new), buffer_text(old)) == 0
           || write_to(amendment->path, O_TRUNC, &new, failure);
}

static bool serve(struct channel *channel, struct failure *failure)
{
    AUTO_BUFFER storage = {0};
    AUTO_BUFFER all = {0};
    for (struct frame message = {0}; message.type != MESSAGE_END;) {
        if (!channel_await(channel, &storage, &message, failure))
            return false;
        buffer_put(&all, message.payload.data, message.payload.length);
        if (all.length > MESSAGE_MAX_AMENDMENTS)
            return failure_set(failure, EPROTO, "the amendments");
    }
    for (struct reader reader = {buffer_bytes(&all)}; reader.rest.length > 0;) {
        struct message_amendment amendment;
        if (!message_get_amendment(&reader, &amendment))
            return failure_set(failure, EPROTO, "an amendment");
        AUTO_BUFFER old = {0};
        read_if_there(amendment.path, &old);
        if (!(amendment.kind == AMEND_APPEND ? append : replace_lines)(&amendment, &old, failure))
            return false;
    }
    return true;
}

bool amend_dispatch(struct channel *channel, struct failure *failure)
{
    pid_t pid = worker_fork(channel, -1, failure);
    if (pid == 0)
        worker_finish(channel, serve(channel, failure) ? NULL : failure);
    return pid > 0;
}
