/* Parses one HTTP/1.x request or response, in pieces of any size. It does no I/O.
 *
 * It takes only messages that every other parser would frame in the same way (RFC 9112, section 11.2): lines
 * end with CRLF and are not folded, and a body has one Content-Length or else is plainly chunked. These rules
 * are checked here as well as by llhttp, so that they do not depend on its version. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define HTTP_MAX_HEAD (64 * KIB)
#define HTTP_MAX_HEADERS 100
/* Of chunk sizes, extensions and trailers, between two bytes of a body. */
#define HTTP_MAX_FRAMING (8 * KIB)

struct http_field {
    const char *name;
    const char *value; /* without the blanks around it */
};

struct http_head {
    const char *method; /* These two for a request. */
    const char *target; /* visible ASCII */
    int status;         /* These two for a response. */
    const char *reason;
    bool version_1_0;
    bool keep_alive;
    uint64_t content_length; /* 0 if the head gives none */
    size_t field_count;
    struct http_field fields[HTTP_MAX_HEADERS];
};

struct http_parser;

struct http_parser *http_parser_new(void);
/* The response to a HEAD request has no body, whatever its fields say. */
struct http_parser *http_parser_new_response(bool to_head);
void http_parser_free(struct http_parser *parser);
DEFINE_AUTO(http_parser, http_parser_free)

/* Each takes bytes from the front of `input`: all of them, or up to the end of its part of the message. They
 * fail with ERROR_INVALID_REQUEST or ERROR_TOO_LARGE, and the connection is then of no more use. */
MUST_USE bool http_parse_head(struct http_parser *parser, struct bytes *input, struct error *err);
/* Appends to `body`. Call it only once the head is whole. */
MUST_USE bool http_parse_body(struct http_parser *parser, struct bytes *input, struct buffer *body,
                              struct error *err);
/* The connection has ended. True if that finishes the message: a response whose head gave no length. */
bool http_parse_end(struct http_parser *parser);

/* NULL until the head is whole and valid. It lives as long as the parser. */
const struct http_head *http_parser_head(const struct http_parser *parser);
/* Whether the whole message has been taken. */
bool http_parser_finished(const struct http_parser *parser);

/* The first value of a field, whatever the case of its name, or NULL. */
const char *http_head_field(const struct http_head *head, const char *name);
