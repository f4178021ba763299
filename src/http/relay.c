#include "http/relay.h"

#include "base/clock.h"

enum direction {
    FLOWING,
    ENDING, /* The source has ended, and the sink has yet to be told. */
    ENDED,
    REFUSED, /* The sink takes no more. What it sent before that is still passed on. */
};

static enum http_progress advance(struct http_relay *relay, size_t from, enum direction *direction)
{
    struct http_connection *source = relay->sides[from], *sink = relay->sides[!from];
    if (*direction == FLOWING && source->input.length == 0) {
        enum http_progress received = http_connection_try_receive(source);
        if (received == HTTP_ENDED)
            *direction = ENDING;
        else if (received != HTTP_MOVED)
            return received;
    }
    if (*direction >= ENDED)
        return HTTP_BLOCKED;

    size_t length = source->input.length;
    enum http_progress sent =
        *direction == ENDING ? http_connection_try_end(sink) : http_connection_try_send(sink, &source->input);
    relay->passed[from] += length - source->input.length;
    if (sent == HTTP_BLOCKED)
        return HTTP_BLOCKED;
    if (*direction == ENDING)
        *direction = ENDED;
    else if (sent == HTTP_BROKEN)
        *direction = REFUSED;
    return HTTP_MOVED;
}

static bool run(struct http_relay *relay, struct error *err)
{
    enum direction directions[2] = {FLOWING, FLOWING};
    struct http_pace pace = {relay->cancel, relay->idle_ms};
    while (directions[0] < ENDED || directions[1] < ENDED) {
        enum http_progress out = advance(relay, 0, &directions[0]), back = advance(relay, 1, &directions[1]);
        if (out == HTTP_BROKEN || back == HTTP_BROKEN)
            break;
        if (!http_connection_pace(relay->sides, &pace, out == HTTP_MOVED || back == HTTP_MOVED, err))
            return false;
    }
    return (directions[0] == ENDED && directions[1] == ENDED)
           || error_set(err, ERROR_DISCONNECTED, "The connection was reset");
}

bool http_relay_run(struct http_relay *relay, struct error *err)
{
    if (run(relay, err))
        return true;
    http_connection_abort(relay->sides[0]);
    http_connection_abort(relay->sides[1]);
    return false;
}
