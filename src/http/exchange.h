/* One request and its response, as the server's connection loop drives it. Handlers use server.h. */
#pragma once

#include "http/connection.h"
#include "http/server.h"

enum http_sequel {
    HTTP_REUSE, /* The connection is ready for another request. */
    HTTP_CLOSE, /* The response is whole, but the client may still be sending. */
    HTTP_CUT,   /* The response is missing or unfinished. */
};

struct http_exchange *http_exchange_new(struct http_connection *connection);
void http_exchange_free(struct http_exchange *exchange);
DEFINE_AUTO(http_exchange, http_exchange_free)

/* Reads the head, and sets the method, path and query of `request`, which last as long as the exchange. Fails
 * with ERROR_DISCONNECTED if there is no one to answer, and otherwise with the reason to refuse. */
MUST_USE bool http_exchange_receive(struct http_exchange *exchange, struct http_request *request,
                                    struct error *err);
/* What to do with the connection once the handler has returned. */
enum http_sequel http_exchange_sequel(struct http_exchange *exchange);

/* ---- For a proxy, which reads the body and writes the response itself */

struct http_connection *http_exchange_connection(struct http_exchange *exchange);
struct http_parser *http_exchange_parser(struct http_exchange *exchange);
/* Answers "Expect: 100-continue", if the client waits for that. */
MUST_USE bool http_exchange_invite_body(struct http_exchange *exchange, struct error *err);
/* Notes that a response has been written, or with HTTP_CUT only begun. */
void http_exchange_settle(struct http_exchange *exchange, enum http_sequel sequel);
