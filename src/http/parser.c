#include "http/parser.h"

#include <llhttp.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* What a callback tells llhttp at the end of a head. */
#define NO_BODY 1
#define STATUS_LINE_LENGTH (sizeof("HTTP/1.1 200") - 1)

struct http_parser {
    llhttp_t llhttp;
    struct buffer text; /* The head as it came. Once it is parsed, NULs end the strings that `head` shows. */
    struct http_head head;
    bool response;
    bool bodiless; /* a response that has no body, whatever its fields say */
    bool head_whole;
    bool finished;
    uint8_t previous; /* the last byte that is not of the body's content */
    size_t framing;   /* how many such bytes have come since the last of the content */

    /* For the callbacks, during one call. */
    const uint8_t *unchecked;
    struct buffer *body;
    struct error *err;
};

static const char *kind(const struct http_parser *parser)
{
    return parser->response ? "response" : "request";
}

static bool malformed(const struct http_parser *parser, struct error *err, const char *why)
{
    return error_set(err, ERROR_INVALID_REQUEST, "The %s is not valid HTTP/1.1: %s", kind(parser), why);
}

static void advance(struct bytes *input, size_t length)
{
    *input = (struct bytes){input->data + length, input->length - length};
}

static bool check_line_byte(struct http_parser *parser, uint8_t byte, struct error *err)
{
    uint8_t previous = parser->previous;
    parser->previous = byte;
    if ((byte == '\n') != (previous == '\r'))
        return malformed(parser, err, "a line does not end with CRLF");
    if (previous == '\n' && (byte == ' ' || byte == '\t'))
        return malformed(parser, err, "a line is folded, or begins with a blank");
    if ((byte < ' ' && byte != '\t' && byte != '\r' && byte != '\n') || byte == 0x7f)
        return malformed(parser, err, "it holds a control character");
    return true;
}

static bool check_framing(struct http_parser *parser, const uint8_t *end)
{
    for (; parser->unchecked < end; parser->unchecked++) {
        if (++parser->framing > HTTP_MAX_FRAMING)
            return error_set(parser->err, ERROR_TOO_LARGE,
                             "A chunk's extensions or the trailers are longer than %zu bytes",
                             HTTP_MAX_FRAMING);
        if (!check_line_byte(parser, *parser->unchecked, parser->err))
            return false;
    }
    return true;
}

/* llhttp gets the head in one piece, so it reports each span once. Trailers are ignored. */

static int on_url(llhttp_t *llhttp, const char *at, size_t length)
{
    struct http_parser *parser = llhttp->data;
    if (length > 0)
        parser->head.target = at;
    return HPE_OK;
}

static int on_header_field(llhttp_t *llhttp, const char *at, size_t length)
{
    struct http_parser *parser = llhttp->data;
    if (parser->head_whole)
        return HPE_OK;
    if (parser->head.field_count == HTTP_MAX_HEADERS) {
        error_fill(parser->err, ERROR_TOO_LARGE, "The %s has more than %d headers", kind(parser),
                   HTTP_MAX_HEADERS);
        return HPE_USER;
    }
    if (length == 0 || at[length] != ':' || strcspn(at, " \t\r") < length) {
        malformed(parser, parser->err, "a header's name is empty or holds a blank");
        return HPE_USER;
    }
    parser->head.fields[parser->head.field_count++] = (struct http_field){at, at + length + 1};
    return HPE_OK;
}

static int on_headers_complete(llhttp_t *llhttp)
{
    struct http_parser *parser = llhttp->data;
    int status = parser->head.status = parser->response ? llhttp_get_status_code(llhttp) : 0;
    parser->bodiless =
        parser->response && (parser->bodiless || status < 200 || status == 204 || status == 304);
    parser->head.method = parser->response ? NULL : llhttp_method_name(llhttp_get_method(llhttp));
    parser->head.version_1_0 = llhttp_get_http_minor(llhttp) == 0;
    parser->head.keep_alive = !parser->head.version_1_0 && llhttp_should_keep_alive(llhttp);
    return parser->bodiless ? NO_BODY : HPE_OK;
}

static int on_body(llhttp_t *llhttp, const char *at, size_t length)
{
    struct http_parser *parser = llhttp->data;
    if (length == 0)
        return HPE_OK;
    if (!check_framing(parser, (const uint8_t *)at))
        return HPE_USER;
    parser->unchecked += length;
    parser->framing = 0;
    buffer_put(parser->body, at, length);
    return HPE_OK;
}

static int on_message_complete(llhttp_t *llhttp)
{
    struct http_parser *parser = llhttp->data;
    parser->finished = true;
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
    .on_url = on_url,
    .on_header_field = on_header_field,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body,
    .on_message_complete = on_message_complete,
};

static struct http_parser *new_parser(llhttp_type_t type)
{
    struct http_parser *parser = NEW(struct http_parser);
    llhttp_init(&parser->llhttp, type, &settings);
    parser->llhttp.data = parser;
    parser->previous = '\n';
    return parser;
}

struct http_parser *http_parser_new(void)
{
    return new_parser(HTTP_REQUEST);
}

struct http_parser *http_parser_new_response(bool to_head)
{
    struct http_parser *parser = new_parser(HTTP_RESPONSE);
    parser->response = true;
    parser->bodiless = to_head;
    return parser;
}

void http_parser_free(struct http_parser *parser)
{
    if (parser)
        buffer_free(&parser->text);
    free(parser);
}

/* Runs llhttp to the end of `input` or of the message. */
static bool execute(struct http_parser *parser, struct bytes *input, struct error *err)
{
    const char *start = (const char *)input->data;
    parser->err = err;
    llhttp_errno_t status = llhttp_execute(&parser->llhttp, start, input->length);
    if (status == HPE_USER)
        return false;
    if (status != HPE_OK && status != HPE_PAUSED)
        return malformed(parser, err, llhttp_get_error_reason(&parser->llhttp));
    advance(input,
            status == HPE_OK ? input->length : (size_t)(llhttp_get_error_pos(&parser->llhttp) - start));
    return true;
}

/* Makes a string of what runs from `start` to the byte `end`, less the blanks around it. */
static const char *cut_out(const char *start, char end)
{
    start += strspn(start, " \t");
    char *stop = strchrnul(start, end);
    while (stop > start && (stop[-1] == ' ' || stop[-1] == '\t'))
        stop--;
    *stop = '\0';
    return start;
}

/* llhttp also takes HTTP/0.9, HTTP/2.0, RTSP and ICE. */
static bool take_request_line(struct http_parser *parser, struct error *err)
{
    struct http_head *head = &parser->head;
    const char *at = head->target;
    if (!head->method || at != buffer_text(&parser->text) + strlen(head->method) + 1)
        return malformed(parser, err, "its first line does not begin with a method, one space and a target");
    while (*at > ' ' && *at < 0x7f && *at != '#')
        at++;
    if (*at != ' ' && *at != '\r')
        return malformed(parser, err, "the target holds a character that must be percent-encoded");
    if (!text_starts_with(at, " HTTP/1.1\r") && !text_starts_with(at, " HTTP/1.0\r"))
        return malformed(parser, err, "its first line does not end with HTTP/1.1 or HTTP/1.0");
    head->target = cut_out(head->target, ' ');
    return true;
}

static bool take_status_line(struct http_parser *parser, struct error *err)
{
    const char *line = buffer_text(&parser->text);
    if ((!text_starts_with(line, "HTTP/1.1 ") && !text_starts_with(line, "HTTP/1.0 "))
        || parser->head.status < 100 || strspn(line + strlen("HTTP/1.1 "), "0123456789") != 3)
        return malformed(parser, err, "its first line does not begin with HTTP/1.1 or HTTP/1.0 and a status");
    parser->head.reason = cut_out(line + STATUS_LINE_LENGTH, '\r');
    return true;
}

static bool check_fields(struct http_parser *parser, struct error *err)
{
    struct http_head *head = &parser->head;
    static const char *const single[] = {"Host", "Content-Length", "Transfer-Encoding", "Authorization"};
    for (size_t i = 0; i < COUNT(single); i++) {
        size_t seen = 0;
        for (size_t j = 0; j < head->field_count; j++)
            seen += strcasecmp(head->fields[j].name, single[i]) == 0;
        if (seen > 1)
            return error_set(err, ERROR_INVALID_REQUEST, "The %s has more than one %s", kind(parser),
                             single[i]);
    }

    const char *length = http_head_field(head, "Content-Length");
    const char *coding = http_head_field(head, "Transfer-Encoding");
    if (!parser->response && !head->version_1_0 && !http_head_field(head, "Host"))
        return malformed(parser, err, "it has no Host header");
    if (length && !text_parse_number(length, 10, INT64_MAX, &head->content_length))
        return malformed(parser, err, "Content-Length is not a number");
    if (coding && (length || head->version_1_0 || strcasecmp(coding, "chunked") != 0))
        return malformed(parser, err,
                         "Transfer-Encoding may only be \"chunked\", and without Content-Length");
    return true;
}

static bool runs_to_the_end(const struct http_parser *parser)
{
    return parser->response && !http_head_field(&parser->head, "Content-Length")
           && !http_head_field(&parser->head, "Transfer-Encoding");
}

static bool finish_head(struct http_parser *parser, struct error *err)
{
    struct http_head *head = &parser->head;
    struct bytes text = buffer_bytes(&parser->text);
    if (!execute(parser, &text, err))
        return false;
    if (!(parser->response ? take_status_line(parser, err) : take_request_line(parser, err)))
        return false;
    for (struct http_field *field = head->fields; field < head->fields + head->field_count; field++)
        *field = (struct http_field){cut_out(field->name, ':'), cut_out(field->value, '\r')};
    if (!check_fields(parser, err))
        return false;
    /* The last guard against llhttp reading a length that the fields do not show, or missing one. */
    bool has_body =
        head->content_length > 0 || http_head_field(head, "Transfer-Encoding") || runs_to_the_end(parser);
    if (parser->finished == (has_body && !parser->bodiless))
        return malformed(parser, err, "it is not clear whether it has a body");
    parser->head_whole = true;
    return true;
}

bool http_parse_head(struct http_parser *parser, struct bytes *input, struct error *err)
{
    struct buffer *text = &parser->text;
    while (input->length > 0 && !parser->head_whole) {
        const uint8_t *newline = memchr(input->data, '\n', input->length);
        size_t length = newline ? (size_t)(newline - input->data) + 1 : input->length;
        for (size_t i = 0; i < length; i++) {
            if (text->length + i == HTTP_MAX_HEAD)
                return error_set(err, ERROR_TOO_LARGE, "The %s's head is longer than %zu bytes", kind(parser),
                                 HTTP_MAX_HEAD);
            if (!check_line_byte(parser, input->data[i], err))
                return false;
        }
        buffer_put(text, input->data, length);
        advance(input, length);

        if (newline && text->length == 2 && parser->response)
            return malformed(parser, err, "it begins with an empty line");
        if (newline && text->length == 2)
            buffer_clear(text); /* RFC 9112, section 2.2: empty lines may come before a request. */
        else if (newline && text->data[text->length - 3] == '\n')
            return finish_head(parser, err);
    }
    return true;
}

bool http_parse_body(struct http_parser *parser, struct bytes *input, struct buffer *body, struct error *err)
{
    if (parser->finished || input->length == 0)
        return true;
    parser->body = body;
    parser->unchecked = input->data;
    bool valid = execute(parser, input, err) && check_framing(parser, input->data);
    parser->finished = parser->finished && valid;
    return valid;
}

bool http_parse_end(struct http_parser *parser)
{
    parser->finished = parser->finished || (parser->head_whole && runs_to_the_end(parser));
    return http_parser_finished(parser);
}

const struct http_head *http_parser_head(const struct http_parser *parser)
{
    return parser->head_whole ? &parser->head : NULL;
}

bool http_parser_finished(const struct http_parser *parser)
{
    return parser->head_whole && parser->finished;
}

const char *http_head_field(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (strcasecmp(head->fields[i].name, name) == 0)
            return head->fields[i].value;
    return NULL;
}
