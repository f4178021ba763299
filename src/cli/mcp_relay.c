#include "cli/mcp_relay.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/client.h"
#include "cli/interrupt.h"
#include "http/events.h"
#include "http/failure.h"

#define MAX_HEADER 1024
#define STALL_MS 100
#define RENEWAL "{\"jsonrpc\": \"2.0\", \"id\": 0, \"method\": \"ping\"}"

struct mcp_relay {
    const struct endpoint *endpoint;
    const char *path;
    struct thread_group threads;
    pthread_mutex_t output_lock;
    pthread_mutex_t lock;
    pthread_cond_t left;
    struct errand *errands;
    size_t count;
    atomic_bool closing;
    bool unheard; /* under output_lock: a line was broken off, so no more may follow */
};

/* One request, until its answer has been printed. */
struct errand {
    struct mcp_relay *relay;
    struct errand *next;
    struct buffer text;
    struct mcp_message request;
    bool own; /* not the client's */
    int cancel;

    struct buffer document; /* the answer, unless that is an event stream */
    bool streamed;
    struct events events;
    bool answered;
};

struct mcp_relay *mcp_relay_new(const struct endpoint *endpoint, const char *path)
{
    struct mcp_relay *relay = NEW(struct mcp_relay);
    *relay = (struct mcp_relay){endpoint,
                                path,
                                THREAD_GROUP_INIT,
                                PTHREAD_MUTEX_INITIALIZER,
                                PTHREAD_MUTEX_INITIALIZER,
                                PTHREAD_COND_INITIALIZER};
    return relay;
}

/* Never blocks in write(2): a client that has stopped reading must not keep us from stopping its sandboxes.
 */
static bool write_line(struct mcp_relay *relay, struct bytes line)
{
    for (size_t done = 0; done < line.length;) {
        struct error ignored;
        if (io_wait(STDOUT_FILENO, POLLOUT, clock_after(STALL_MS))) {
            ssize_t written = write(STDOUT_FILENO, line.data + done, MIN(line.length - done, PIPE_BUF));
            if (written < 0 && errno != EAGAIN && errno != EINTR)
                return false;
            done += written > 0 ? (size_t)written : 0;
        } else if (relay->closing || !interrupt_check(&ignored)) {
            return false;
        }
    }
    return true;
}

/* Takes over the message. A client that has gone is noticed by its input's end. */
static void print(struct mcp_relay *relay, json_t *message)
{
    AUTO_BUFFER line = {0};
    mcp_put(&line, message);
    buffer_put_u8(&line, '\n');
    LOCKED(&relay->output_lock);
    relay->unheard = relay->unheard || !write_line(relay, buffer_bytes(&line));
}

static void tell(struct errand *errand, json_t *message)
{
    if (errand->own || io_wait(errand->cancel, POLLIN, 0))
        json_decref(message);
    else
        print(errand->relay, message);
}

/* Fails with the server's own error if it refused the request before reading it, as for a wrong key. */
static bool pass_on(struct errand *errand, struct bytes text, struct error *err)
{
    json_auto_t *message = json_loadb((const char *)text.data, text.length, JSON_ALLOW_NUL, NULL);
    if (!mcp_text(message, "jsonrpc")) {
        if (http_failure_read(message, err))
            return false;
        error_fill(err, ERROR_UNREACHABLE, "The server's answer is not one that Sandpen gives");
        return error_hint(err, "Check SANDPEN_URL, and any proxy in between.");
    }
    errand->answered = errand->answered || !json_object_get(message, "method");
    tell(errand, TAKE(message));
    return true;
}

static bool receive(void *context, struct bytes piece, struct error *err)
{
    struct errand *errand = context;
    if (errand->document.length == 0 && piece.length > 0 && piece.data[0] != '{')
        errand->streamed = true;
    if (!errand->streamed) {
        buffer_put(&errand->document, piece.data, piece.length);
        return errand->document.length <= MCP_MAX_MESSAGE
               || error_set(err, ERROR_TOO_LARGE, "The server's answer is too long");
    }
    while (piece.length > 0)
        if (!events_parse(&errand->events, &piece, err)
            || (errand->events.whole && !pass_on(errand, buffer_bytes(&errand->events.data), err)))
            return false;
    return true;
}

/* What no header can hold is changed, and the server then refuses the request. */
static char *make_header(const char *name, const char *value)
{
    AUTO_BUFFER line = {0};
    text_put_printable(&line, (struct bytes){(const uint8_t *)value, strnlen(value, MAX_HEADER)});
    return memory_format("%s: %s", name, buffer_text(&line));
}

static bool exchange(struct errand *errand, struct error *err)
{
    const struct mcp_message *message = &errand->request;
    AUTO_FREE char *revision = make_header("MCP-Protocol-Version", message->revision ?: "");
    AUTO_FREE char *method = make_header("Mcp-Method", message->method);
    AUTO_FREE char *name = make_header("Mcp-Name", mcp_text(message->params, "name") ?: "");
    /* libcurl sends no header that has no value. */
    const char *headers[] = {("Accept: application/json, " EVENTS_MEDIA_TYPE), revision, method, name, NULL};
    struct client_request request = {"POST",
                                     errand->relay->path,
                                     .content = buffer_bytes(&errand->text),
                                     .content_type = "application/json",
                                     .headers = headers,
                                     .sink = receive,
                                     .sink_failures = true,
                                     .context = errand};
    AUTO(client) client = client_new(errand->relay->endpoint, errand->cancel);
    return client_call(client, &request, NULL, err)
           && (errand->answered || pass_on(errand, buffer_bytes(&errand->document), err));
}

static void errand_free(struct errand *errand)
{
    buffer_free(&errand->text);
    buffer_free(&errand->document);
    events_clear(&errand->events);
    mcp_message_clear(&errand->request);
    fd_close(&errand->cancel);
    free(errand);
}

static void run(void *argument)
{
    struct errand *errand = argument;
    struct mcp_relay *relay = errand->relay;
    struct error err;
    if (!exchange(errand, &err) && !errand->answered)
        tell(errand, mcp_error(errand->request.id, MCP_INTERNAL_ERROR, &err));

    LOCKED(&relay->lock);
    struct errand **link = &relay->errands;
    while (*link != errand)
        link = &(*link)->next;
    *link = errand->next;
    relay->count--;
    pthread_cond_broadcast(&relay->left);
    errand_free(errand);
}

static bool start(struct errand *errand, struct error *err)
{
    struct mcp_relay *relay = errand->relay;
    LOCKED(&relay->lock);
    if (relay->count >= MCP_RELAY_MAX_CALLS + (size_t)errand->own)
        return error_set(err, ERROR_TOO_MANY_REQUESTS, "%d requests are under way. Wait for one to end",
                         MCP_RELAY_MAX_CALLS);
    if ((errand->cancel = eventfd(0, EFD_CLOEXEC)) < 0)
        return error_errno(err, "Making an eventfd");
    if (!thread_start(&relay->threads, run, errand, err))
        return false;
    errand->next = relay->errands;
    relay->errands = errand;
    relay->count++;
    return true;
}

/* Hanging up is what cancels a request on the server. NULL is for all. */
static void cancel(struct mcp_relay *relay, const json_t *id)
{
    LOCKED(&relay->lock);
    for (struct errand *errand = relay->errands; errand; errand = errand->next)
        if (!id || (!errand->own && json_equal(errand->request.id, id)))
            eventfd_write(errand->cancel, 1);
}

static bool take(struct mcp_relay *relay, struct bytes line, bool own)
{
    struct error err;
    struct errand *errand = NEW(struct errand);
    struct mcp_message *message = &errand->request;
    *errand = (struct errand){relay, .own = own, .cancel = -1};
    if (!mcp_message_parse(line, message, &err)) {
        print(relay, mcp_error(message->id, message->fault, &err));
    } else if (mcp_message_cancels(message)) {
        cancel(relay, mcp_message_cancels(message));
    } else if (message->id && message->method) {
        bool calls = text_equal(message->method, "tools/call");
        buffer_put(&errand->text, line.data, line.length);
        if (start(errand, &err))
            return calls;
        if (!own)
            print(relay, mcp_error(message->id, MCP_INTERNAL_ERROR, &err));
    }
    errand_free(errand);
    return false;
}

bool mcp_relay_take(struct mcp_relay *relay, struct bytes line)
{
    return take(relay, line, false);
}

void mcp_relay_renew(struct mcp_relay *relay)
{
    take(relay, bytes_of_text(RENEWAL), true);
}

void mcp_relay_drain(struct mcp_relay *relay, int64_t deadline)
{
    LOCKED(&relay->lock);
    while (relay->count > 0 && thread_wait(&relay->left, &relay->lock, deadline)) {
    }
}

void mcp_relay_free(struct mcp_relay *relay)
{
    if (!relay)
        return;
    relay->closing = true;
    cancel(relay, NULL);
    thread_group_wait(&relay->threads);
    free(relay);
}
