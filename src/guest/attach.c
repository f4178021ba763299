#include "guest/attach.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "guest/relay.h"

bool attach_dispatch(const struct frame *request, struct channel *channel, struct failure *failure)
{
    struct sockaddr_un address = {AF_UNIX};
    struct reader reader = {request->payload};
    const char *name = reader_string(&reader, sizeof(address.sun_path) - 2);
    if (reader.failed)
        return failure_set(failure, EPROTO, "the socket's name");
    memcpy(address.sun_path + 1, name, strlen(name) + 1);
    socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));

    AUTO_FD connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, length) < 0)
        return failure_set(failure, errno == EAGAIN ? EBUSY : errno, "%s", name);
    return relay_adopt(channel, TAKE_FD(connection), failure);
}
