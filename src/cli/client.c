#include "cli/client.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/id.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/interrupt.h"
#include "http/failure.h"

#define CONNECT_SECONDS 30L
#define ANSWER_SECONDS 120L
#define APPEAR_MS (2 * CLOCK_SECOND)
#define APPEAR_RETRY_MS 20
/* Of a JSON answer, or one event. */
#define MAX_DOCUMENT (256 * MIB)
#define MAX_LIST_ITEMS 1000000

struct client {
    const struct endpoint *endpoint;
    struct endpoint *owned;
    CURLM *connections;
    int cancel;
    int64_t expected_until; /* Until then, a server that is not there may be starting. */
};

/* One attempt at a call. */
struct transfer {
    const struct client_request *request;
    CURL *curl;
    long status;
    struct bytes unsent;    /* of the source's last piece */
    struct buffer received; /* the answer, or the start of an event */
    bool failed;            /* on our side, with `err` set */
    struct error *err;
};

DEFINE_AUTO(curl_slist, curl_slist_free_all)

struct client *client_new(const struct endpoint *endpoint, int cancel)
{
    struct client *client = NEW(struct client);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
    *client = (struct client){.endpoint = endpoint, .connections = curl_multi_init(), .cancel = cancel};
    return client;
}

struct client *client_open(struct error *err)
{
    int cancel = interrupt_catch(err);
    struct endpoint *endpoint = cancel >= 0 ? endpoint_discover(err) : NULL;
    if (!endpoint)
        return NULL;
    struct client *client = client_new(endpoint, cancel);
    client->owned = endpoint;
    return client;
}

struct client *client_open_patiently(struct error *err)
{
    struct client *client = client_open(err);
    if (client)
        client->expected_until = clock_after(APPEAR_MS);
    return client;
}

void client_free(struct client *client)
{
    if (!client)
        return;
    curl_multi_cleanup(client->connections);
    curl_global_cleanup();
    endpoint_free(client->owned);
    free(client);
}

const struct endpoint *client_endpoint(const struct client *client)
{
    return client->endpoint;
}

static bool not_sandpen(struct error *err, long status)
{
    error_fill(err, ERROR_UNREACHABLE, "The server's answer (HTTP %ld) is not one that Sandpen gives",
               status);
    return error_hint(err, "Check SANDPEN_URL, and any proxy in between.");
}

static bool is_success(long status)
{
    return status >= 200 && status < 300;
}

static json_t *take_document(struct transfer *transfer)
{
    json_t *document =
        json_loadb(buffer_text(&transfer->received), transfer->received.length, JSON_ALLOW_NUL, NULL);
    buffer_clear(&transfer->received);
    return document;
}

static bool deliver_event(struct transfer *transfer)
{
    const struct client_request *request = transfer->request;
    json_auto_t *event = take_document(transfer);
    const char *type = json_string_value(json_object_get(event, "type"));
    if (!type)
        return not_sandpen(transfer->err, transfer->status);
    if (text_equal(type, "error"))
        return !http_failure_read(event, transfer->err) && not_sandpen(transfer->err, transfer->status);
    return request->on_event(request->context, type, event, transfer->err);
}

static bool deliver(struct transfer *transfer, struct bytes data)
{
    const struct client_request *request = transfer->request;
    if ((is_success(transfer->status) || request->sink_failures) && request->sink)
        return request->sink(request->context, data, transfer->err);

    bool events = is_success(transfer->status) && request->on_event;
    for (struct reader reader = {data}; reader.rest.length > 0;) {
        const uint8_t *newline = events ? memchr(reader.rest.data, '\n', reader.rest.length) : NULL;
        struct bytes part =
            reader_bytes(&reader, newline ? (size_t)(newline - reader.rest.data) + 1 : reader.rest.length);
        if (transfer->received.length + part.length > MAX_DOCUMENT)
            return error_set(transfer->err, ERROR_TOO_LARGE, "The server's answer is longer than %zu MiB",
                             MAX_DOCUMENT / MIB);
        buffer_put(&transfer->received, part.data, part.length);
        if (newline && !deliver_event(transfer))
            return false;
    }
    return true;
}

static size_t on_receive(char *data, size_t size, size_t count, void *argument)
{
    struct transfer *transfer = argument;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    transfer->failed = transfer->failed || !deliver(transfer, (struct bytes){(uint8_t *)data, size * count});
    return transfer->failed ? CURL_WRITEFUNC_ERROR : size * count;
}

static size_t on_send(char *room, size_t size, size_t count, void *argument)
{
    struct transfer *transfer = argument;
    const struct client_request *request = transfer->request;
    if (transfer->unsent.length == 0
        && !request->source(request->context, &transfer->unsent, transfer->err)) {
        transfer->failed = true;
        return CURL_READFUNC_ABORT;
    }
    struct reader reader = {transfer->unsent};
    struct bytes part = reader_bytes(&reader, MIN(size * count, reader.rest.length));
    memcpy(room, part.data, part.length);
    transfer->unsent = reader.rest;
    return part.length;
}

static void configure(struct transfer *transfer, struct bytes content, struct curl_slist *headers)
{
    const struct client_request *request = transfer->request;
    CURL *curl = transfer->curl;
    bool patient = request->source || request->content.data || request->sink || request->on_event;
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "sandpen/" SANDPEN_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, patient || request->progress ? 0L : ANSWER_SECONDS);
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, 60L); /* The server closes an idle connection after 75 s. */
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    if (request->source) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_send);
        curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
    } else if (content.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)content.length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, content.data);
    }
}

static CURLcode perform(struct client *client, struct transfer *transfer)
{
    const struct client_request *request = transfer->request;
    struct curl_waitfd cancel = {.fd = request->uninterruptible ? -1 : client->cancel,
                                 .events = CURL_WAIT_POLLIN};
    int count = 0;
    CURLMcode status = curl_multi_add_handle(client->connections, transfer->curl);
    while (status == CURLM_OK && !cancel.revents) {
        status = curl_multi_perform(client->connections, &count);
        if (status != CURLM_OK || count == 0)
            break;
        if (request->progress)
            progress_tick(request->progress);
        status = curl_multi_poll(client->connections, &cancel, 1,
                                 request->progress ? PROGRESS_INTERVAL : 1000, NULL);
    }
    if (cancel.revents) {
        error_fill(transfer->err, ERROR_DISCONNECTED, "Interrupted");
        transfer->failed = true;
    }
    const CURLMsg *done = curl_multi_info_read(client->connections, &count);
    CURLcode result = done ? done->data.result : CURLE_FAILED_INIT;
    curl_multi_remove_handle(client->connections, transfer->curl);
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    return result;
}

static bool conclude(const struct client *client, struct transfer *transfer, CURLcode result,
                     const char *cause, json_t **answer)
{
    struct error *err = transfer->err;
    if (transfer->failed)
        return false;
    json_auto_t *document = take_document(transfer);
    if (!is_success(transfer->status) && http_failure_read(document, err))
        return false;
    if (result != CURLE_OK) {
        long sent = 0;
        long number = 0;
        curl_easy_getinfo(transfer->curl, CURLINFO_REQUEST_SIZE, &sent);
        curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &number);
        if (sent > 0 && result != CURLE_COULDNT_CONNECT)
            return error_set(err, ERROR_DISCONNECTED, "The connection to %s was lost: %s",
                             client->endpoint->url, cause);
        endpoint_explain(client->endpoint, number, cause, err);
        return false;
    }
    if ((!is_success(transfer->status) && !transfer->request->sink_failures)
        || (answer && !json_is_object(document)))
        return not_sandpen(err, transfer->status);
    if (answer)
        *answer = TAKE(document);
    return true;
}

static void add_header(struct curl_slist **headers, const char *name, const char *value)
{
    AUTO_FREE char *line = memory_format("%s: %s", name, value);
    *headers = curl_slist_append(*headers, line);
    if (!*headers)
        abort();
}

static struct curl_slist *make_headers(const struct client_request *request)
{
    struct curl_slist *headers = NULL;
    add_header(&headers, "Expect", "");
    if (request->json)
        add_header(&headers, "Content-Type", "application/json");
    else if (request->source || request->content.data)
        add_header(&headers, "Content-Type", request->content_type ?: "application/octet-stream");
    for (const char *const *line = request->headers; line && *line; line++)
        if (!(headers = curl_slist_append(headers, *line)))
            abort();
    /* libcurl sends a request again if a reused connection closes without an answer. */
    if (request->json && !request->on_event) {
        AUTO_FREE char *key = memory_format("%016" PRIx64 "%016" PRIx64, id_new(), id_new());
        add_header(&headers, "Idempotency-Key", key);
    }
    return headers;
}

bool client_call(struct client *client, const struct client_request *request, json_t **answer,
                 struct error *err)
{
    AUTO(curl_slist) headers = make_headers(request);
    AUTO_FREE char *json = request->json ? json_dumps(request->json, JSON_COMPACT) : NULL;
    for (bool may_start = client->endpoint->may_start;;) {
        char cause[CURL_ERROR_SIZE] = "";
        AUTO_FD held = -1;
        struct transfer transfer = {.request = request, .curl = curl_easy_init(), .err = err};
        if (!transfer.curl || (request->json && !json))
            abort();
        curl_easy_setopt(transfer.curl, CURLOPT_ERRORBUFFER, cause);
        endpoint_configure(client->endpoint, transfer.curl, request->path, &held);
        configure(&transfer, json ? bytes_of_text(json) : request->content, headers);
        CURLcode result = perform(client, &transfer);
        bool succeeded =
            conclude(client, &transfer, result, *cause ? cause : curl_easy_strerror(result), answer);
        curl_easy_cleanup(transfer.curl);
        buffer_free(&transfer.received);

        if (result == CURLE_COULDNT_CONNECT && !transfer.failed && clock_now() < client->expected_until) {
            clock_sleep(APPEAR_RETRY_MS);
            continue;
        }
        /* An embedded server that has been idle may leave just as a request reaches it. */
        bool repeatable = text_equal(request->method, "GET") || (request->json && !request->on_event);
        bool absent = result == CURLE_COULDNT_CONNECT
                      || (repeatable && transfer.status == 0 && result != CURLE_OPERATION_TIMEDOUT);
        if (succeeded || transfer.failed || !absent || !may_start)
            return succeeded;
        if (!endpoint_start(client->endpoint, err))
            return false;
        may_start = false;
    }
}

json_t *client_list(struct client *client, const char *path, struct error *err)
{
    json_auto_t *items = json_array();
    AUTO_BUFFER cursor = {0};
    for (size_t pages = 0; MAX(pages, json_array_size(items)) <= MAX_LIST_ITEMS; pages++) {
        json_auto_t *page = NULL;
        AUTO_FREE char *target = memory_format("%s%climit=1000%s%s", path, strchr(path, '?') ? '&' : '?',
                                               pages ? "&cursor=" : "", buffer_text(&cursor));
        if (!client_call(client, &(struct client_request){"GET", target}, &page, err))
            return NULL;
        if (json_array_extend(items, json_object_get(page, "items")) < 0) {
            (void)not_sandpen(err, 200);
            return NULL;
        }
        const char *next = json_string_value(json_object_get(page, "next_cursor"));
        if (!next)
            return TAKE(items);
        buffer_clear(&cursor);
        text_put_percent_encoded(&cursor, next);
    }
    error_fill(err, ERROR_TOO_LARGE, "The list has more than %d items", MAX_LIST_ITEMS);
    return NULL;
}
