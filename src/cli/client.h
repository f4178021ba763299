/* Calls to the API. A client keeps its connection between calls, and belongs to one thread. */
#pragma once

#include <jansson.h>

#include "cli/endpoint.h"
#include "cli/progress.h"

struct client_request {
    const char *method;
    const char *path; /* with its query, percent-encoded */

    /* The body: at most one of these. `source` gives an empty piece at the end. */
    const json_t *json;
    struct bytes content;
    bool (*source)(void *context, struct bytes *piece, struct error *err);
    const char *content_type;   /* of a source; of content, if that is not plain bytes */
    const char *const *headers; /* more lines, up to a NULL */

    /* For a streamed answer: its bytes, or else its NDJSON events. An error event fails the call. */
    bool (*sink)(void *context, struct bytes piece, struct error *err);
    bool (*on_event)(void *context, const char *type, const json_t *event, struct error *err);
    void *context;
    bool sink_failures; /* The sink gets the answer whatever its status. */

    struct progress *progress; /* kept moving during the call, if set */
    bool uninterruptible;      /* for a call whose answer must not be lost, or that tidies up */
};

struct client;

/* A client of the server that the environment names. Ctrl-C makes its calls fail: see interrupt.h. */
struct client *client_open(struct error *err);
/* The same, but it gives a server that a script has just put in the background a moment to appear, before it
 * gives up or starts one, which would take that server's state folder. */
struct client *client_open_patiently(struct error *err);
/* `endpoint` must outlive it. Calls fail once `cancel`, a descriptor, is readable; -1 is never. */
struct client *client_new(const struct endpoint *endpoint, int cancel);
void client_free(struct client *client);
DEFINE_AUTO(client, client_free)

const struct endpoint *client_endpoint(const struct client *client);

/* Fails with the server's own error if it gives one. If `answer` is not NULL, it receives the JSON object,
 * which the caller releases. A call that streams, shows progress or carries raw bytes has no time limit. */
MUST_USE bool client_call(struct client *client, const struct client_request *request, json_t **answer,
                          struct error *err);
/* The items of all pages of a list, as an array. */
json_t *client_list(struct client *client, const char *path, struct error *err);
