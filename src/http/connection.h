/* The bytes of one connection, in both directions. It knows nothing of HTTP, and nothing above it reads or
 * writes the socket. One thread uses it at a time. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define HTTP_MAX_SEND_PARTS 4

struct http_connection {
    int fd;              /* a stream socket, which stays its owner's to close */
    struct buffer input; /* received, and not yet dropped by the reader */

    struct http_layer *layer; /* NULL for the bare socket */
    bool signalled;           /* `fd` is not a socket, but an eventfd that tells of any change in `layer`. */
    short awaited;            /* what the calls that were blocked since the last wait need of `fd` */
};

#define AUTO_CONNECTION __attribute__((cleanup(http_connection_clear))) struct http_connection

/* Frees the input and the layers, and sends nothing. */
void http_connection_clear(struct http_connection *connection);

/* Adds at least one byte to `input`. Fails with ERROR_DISCONNECTED at the end, or ERROR_TIMEOUT. */
MUST_USE bool http_connection_receive(struct http_connection *connection, int64_t deadline,
                                      struct error *err);
/* Sends the parts, in one write if there is room. Fails with ERROR_DISCONNECTED, also at the deadline, since
 * some may have been sent. */
MUST_USE bool http_connection_send(struct http_connection *connection, const struct bytes *parts,
                                   size_t count, int64_t deadline, struct error *err);
/* Ends the sending side, and discards what the peer still sends, for a short while. Closing a socket with
 * bytes unread resets it, and the peer may then lose what it was sent. */
void http_connection_linger(struct http_connection *connection);
/* Makes the coming close a reset, so that the peer cannot take it for a proper end. */
void http_connection_abort(struct http_connection *connection);

/* ---- Without waiting, for a thread that serves several directions */

enum http_progress {
    HTTP_MOVED,
    HTTP_BLOCKED,
    HTTP_ENDED, /* The peer has ended its sending. */
    HTTP_BROKEN,
};

/* Adds to `input`. */
enum http_progress http_connection_try_receive(struct http_connection *connection);
/* Drops what it sends from `output`, which is not empty. What is left may be added to, but not changed. */
enum http_progress http_connection_try_send(struct http_connection *connection, struct buffer *output);
/* Ends the sending side. */
enum http_progress http_connection_try_end(struct http_connection *connection);
/* Waits until a call that was blocked is worth making again. False at the deadline. */
bool http_connection_wait(struct http_connection *connection, int64_t deadline);

struct http_pace {
    int cancel;      /* a descriptor that ends the work once it can be read, or -1 */
    int64_t idle_ms; /* how long nothing may move; may be CLOCK_NEVER */
    int64_t moved_at;
    unsigned rounds;
};

/* Ends one round of such calls on two connections, and waits if nothing has `moved`. Fails with
 * ERROR_TIMEOUT, or with ERROR_DISCONNECTED if it is cancelled or a socket that nothing was awaited of has
 * been reset. */
MUST_USE bool http_connection_pace(struct http_connection *const pair[2], struct http_pace *pace, bool moved,
                                   struct error *err);

/* ---- For what stands between a connection and its socket, or in the socket's place */

/* The first three are like recv(2), send(2) and shutdown(2) on a socket that does not block. */
struct http_layer {
    ssize_t (*read)(struct http_layer *layer, struct http_connection *connection, void *data, size_t room);
    ssize_t (*write)(struct http_layer *layer, struct http_connection *connection, struct bytes bytes);
    int (*end)(struct http_layer *layer, struct http_connection *connection);
    void (*free)(struct http_layer *layer);
    bool ended; /* for `end` to note its success */
};

/* Each calls `layer`, or uses the socket if that is NULL. */
ssize_t http_layer_read(struct http_layer *layer, struct http_connection *connection, void *data,
                        size_t room);
ssize_t http_layer_write(struct http_layer *layer, struct http_connection *connection, struct bytes bytes);
int http_layer_end(struct http_layer *layer, struct http_connection *connection);
