#include "sandbox/launcher.h"

#include <stdatomic.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "base/socket.h"

/* The launcher is trusted, so this only bounds the wait on a host that is in deep trouble. */
#define ANSWER_MS (300 * CLOCK_SECOND)

struct keeper {
    atomic_uint holders;
    int channel;
    pthread_mutex_t lock;
    bool restored;
    bool ended;
    enum launch_ending ending;
    struct launch_usage last_usage;
};

static bool send_request(int socket, const struct launch_request *request, const int *fd, struct error *err)
{
    AUTO_BUFFER message = {0};
    launch_put_request(&message, request);
    return socket_send(socket, buffer_bytes(&message), fd, fd ? 1 : 0, clock_after(ANSWER_MS))
           || error_errno(err, "Writing to the launcher");
}

int launcher_ask_with(int launcher, const struct launch_request *request, int attachment, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        error_fill(err, ERROR_NO_CAPACITY, "The server cannot take another request: %m");
        return -1;
    }
    AUTO_FD ours = ends[0];
    AUTO_FD theirs = ends[1];
    if (attachment >= 0 && !socket_send(ours, bytes_of_text("a"), &attachment, 1, 0)) {
        error_fill_errno(err, "Writing to the launcher");
        return -1;
    }
    return send_request(launcher, request, &theirs, err) ? TAKE_FD(ours) : -1;
}

int launcher_ask(int launcher, const struct launch_request *request, struct error *err)
{
    return launcher_ask_with(launcher, request, -1, err);
}

static bool receive(int channel, struct launch_reply *reply, int *fds, const struct patience *patience,
                    struct error *err)
{
    AUTO_BUFFER message = {0};
    if (!patience_wait(patience, channel, err))
        return false;
    if (!socket_receive(channel, &message, LAUNCH_MAX_MESSAGE, fds, patience->deadline))
        return error_errno(err, "Reading from the launcher");
    if (!launch_get_reply(buffer_bytes(&message), reply))
        return error_set(err, ERROR_INTERNAL, "The launcher's reply is malformed");
    if (reply->type == REPLY_ERROR)
        *err = reply->error;
    return reply->type != REPLY_ERROR;
}

bool launcher_receive(int channel, struct launch_reply *reply, const struct patience *patience,
                      struct error *err)
{
    return receive(channel, reply, NULL, patience, err);
}

struct keeper *keeper_connect(int launcher, const struct launch_request *request, int attachment,
                              struct door **door, struct error *err)
{
    AUTO_FD channel = launcher_ask_with(launcher, request, attachment, err);
    struct launch_reply reply;
    int fds[SOCKET_MAX_FDS] = {-1, -1};
    bool received = channel >= 0 && receive(channel, &reply, fds, PATIENCE_FOR(LAUNCH_SAVE_PATIENCE_MS), err);
    AUTO_FD input = fds[0];
    AUTO_FD output = fds[1];
    if (!received)
        return NULL;
    if (reply.type != REPLY_DOOR || output < 0) {
        error_fill(err, ERROR_INTERNAL, "The launcher gave no door");
        return NULL;
    }
    struct door *opened = door_new(TAKE_FD(input), TAKE_FD(output), reply.fresh, err);
    if (!opened)
        return NULL;
    *door = opened;
    struct keeper *keeper = NEW(struct keeper);
    *keeper = (struct keeper){1, TAKE_FD(channel), PTHREAD_MUTEX_INITIALIZER, reply.restored};
    return keeper;
}

struct keeper *keeper_hold(struct keeper *keeper)
{
    keeper->holders++;
    return keeper;
}

void keeper_release(struct keeper *keeper)
{
    if (!keeper || --keeper->holders > 0)
        return;
    fd_close(&keeper->channel);
    free(keeper);
}

bool keeper_is_restored(const struct keeper *keeper)
{
    return keeper->restored;
}

int keeper_socket(const struct keeper *keeper)
{
    return keeper->channel;
}

bool keeper_ask(struct keeper *keeper, const struct launch_request *request, struct launch_reply *reply,
                struct error *err)
{
    LOCKED(&keeper->lock);
    if (keeper->ended) {
        *reply = (struct launch_reply){REPLY_ENDED, .ending = (uint8_t)keeper->ending,
                                       .usage = keeper->last_usage};
        return true;
    }
    /* A keeper that has gone may have left its last word. */
    if (!send_request(keeper->channel, request, NULL, err) && errno != EPIPE && errno != ECONNRESET)
        return false;
    int64_t milliseconds = request->type == KEEPER_SAVE ? LAUNCH_SAVE_PATIENCE_MS : ANSWER_MS;
    if (!receive(keeper->channel, reply, NULL, PATIENCE_FOR(milliseconds), err)) {
        /* A late reply would be taken for the answer to the next request. */
        if (err->code == ERROR_TIMEOUT)
            shutdown(keeper->channel, SHUT_RDWR);
        return false;
    }
    keeper->ended = reply->type == REPLY_ENDED;
    keeper->ending = reply->ending;
    keeper->last_usage = reply->usage;
    return true;
}
