/* Unix sockets, and messages that carry descriptors. Each function fails with errno. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

#define SOCKET_MAX_FDS 2

/* Replaces whatever is at `name`, a short path from the working folder. */
int socket_listen_unix(const char *name, int type, mode_t mode);
int socket_connect_unix(const char *name, int type);

/* Sends one message. It never raises SIGPIPE, and waits for room until the deadline. */
MUST_USE bool socket_send(int fd, struct bytes message, const int *fds, size_t fd_count, int64_t deadline);
/* Replaces the content of `message` with the next one, of at most `limit` bytes. Unused places in `fds` are
 * -1; with NULL, any descriptors are closed. Fails with ECONNRESET at the end, ETIMEDOUT at the deadline, and
 * EMSGSIZE for a message that is too long or whose descriptors did not all arrive. */
MUST_USE bool socket_receive(int fd, struct buffer *message, size_t limit, int fds[SOCKET_MAX_FDS],
                             int64_t deadline);
