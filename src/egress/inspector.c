#include "egress/inspector.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "http/parser.h"

#define TLS_HANDSHAKE 22
#define TLS_CLIENT_HELLO 1
#define TLS_SERVER_NAME 0
#define TLS_RECORD_HEAD 5
#define MAX_HELLO (32 * KIB)

enum stage {
    STAGE_FIRST_LINE, /* It is not yet known what is spoken. */
    STAGE_TLS,
    STAGE_HTTP,
    STAGE_OVER,
    STAGE_DISGUISED,
};

struct inspector {
    uint16_t port;
    inspector_report *report;
    void *context;
    enum stage stage;
    bool upgraded; /* The last request asked for a WebSocket. The server may or may not have agreed. */
    struct buffer seen;
    size_t scanned;
    bool spaced;
    struct buffer hello; /* the handshake, out of its records */
    struct http_parser *parser;
};

struct inspector *inspector_new(uint16_t port, inspector_report *report, void *context)
{
    struct inspector *inspector = NEW(struct inspector);
    *inspector = (struct inspector){port, report, context};
    return inspector;
}

static void release(struct inspector *inspector)
{
    buffer_free(&inspector->seen);
    buffer_free(&inspector->hello);
    http_parser_free(TAKE(inspector->parser));
}

void inspector_free(struct inspector *inspector)
{
    if (inspector)
        release(inspector);
    free(inspector);
}

static enum stage nameless(const struct inspector *inspector)
{
    bool web = inspector->port == 80 || inspector->port == 443;
    return web && !inspector->upgraded ? STAGE_DISGUISED : STAGE_OVER;
}

static bool claim(struct inspector *inspector, const char *authority)
{
    struct target target;
    if (!target_parse_authority(authority, 0, &target))
        return false;
    target.port = inspector->port;
    inspector->report(inspector->context, &target);
    return true;
}

/* ---- TLS (RFC 8446, section 4.1.2, and RFC 6066, section 3) */

static size_t read_number(struct reader *reader, size_t width)
{
    size_t number = 0;
    while (width-- > 0)
        number = number << 8 | reader_u8(reader);
    return number;
}

static struct bytes read_vector(struct reader *reader, size_t width)
{
    return reader_bytes(reader, read_number(reader, width));
}

static bool claim_server_name(struct inspector *inspector, struct bytes extension)
{
    struct reader reader = {extension};
    size_t listed = read_number(&reader, 2);
    uint8_t type = reader_u8(&reader);
    struct bytes name = read_vector(&reader, 2);
    if (reader.failed || reader.rest.length > 0 || listed != name.length + 3 || type != 0 || name.length == 0
        || memchr(name.data, 0, name.length))
        return false;
    AUTO_FREE char *text = memory_copy(name.data, name.length);
    return claim(inspector, text);
}

/* Reads as much as has come, since some routers act on a name without waiting for the rest. */
static enum stage read_hello(struct inspector *inspector)
{
    struct reader reader = {buffer_bytes(&inspector->hello)};
    uint8_t type = reader_u8(&reader);
    size_t length = read_number(&reader, 3);
    if (reader.failed)
        return STAGE_TLS;
    if (type != TLS_CLIENT_HELLO || length > MAX_HELLO)
        return STAGE_DISGUISED;
    bool whole = reader.rest.length >= length, named = false;
    reader.rest.length = MIN(reader.rest.length, length);

    reader_bytes(&reader, 2 + 32); /* version and random */
    read_vector(&reader, 1);       /* session */
    read_vector(&reader, 2);       /* cipher suites */
    read_vector(&reader, 1);       /* compression methods */
    if (reader.rest.length > 0)
        read_number(&reader, 2);
    while (!reader.failed && reader.rest.length > 0) {
        size_t extension = read_number(&reader, 2);
        struct bytes content = read_vector(&reader, 2);
        if (reader.failed || extension != TLS_SERVER_NAME)
            continue;
        if (named || !claim_server_name(inspector, content))
            return STAGE_DISGUISED;
        named = true;
    }
    if (!whole)
        return STAGE_TLS;
    if (reader.failed)
        return STAGE_DISGUISED;
    return named ? STAGE_OVER : nameless(inspector);
}

/* `scanned` is what is still to come of the present record. */
static enum stage take_tls(struct inspector *inspector)
{
    struct buffer *seen = &inspector->seen;
    bool foreign = false;
    while (!foreign && seen->length >= (inspector->scanned ? 1 : TLS_RECORD_HEAD)) {
        size_t length = MIN(inspector->scanned, seen->length);
        buffer_put(&inspector->hello, seen->data, length);
        inspector->scanned -= length;
        if (length == 0) {
            inspector->scanned = (size_t)seen->data[3] << 8 | seen->data[4];
            foreign = seen->data[0] != TLS_HANDSHAKE || inspector->scanned == 0;
        }
        buffer_drop(seen, length ?: TLS_RECORD_HEAD);
    }
    enum stage stage = read_hello(inspector);
    return stage == STAGE_TLS && foreign ? STAGE_DISGUISED : stage;
}

/* ---- HTTP */

static bool claim_request(struct inspector *inspector, const struct http_head *head)
{
    const char *host = http_head_field(head, "Host");
    inspector->upgraded = false;
    for (size_t i = 0; i < head->field_count; i++) {
        if (strcasecmp(head->fields[i].name, "Upgrade") != 0)
            continue;
        /* HTTP/2 and TLS would carry names of their own. */
        if (strcasecmp(head->fields[i].value, "websocket") != 0)
            return false;
        inspector->upgraded = true;
    }
    if (!host || !claim(inspector, host))
        return false;
    if (*head->target == '/' || text_equal(head->target, "*"))
        return true;
    if (!text_starts_with(head->target, "http://"))
        return false;
    const char *start = head->target + strlen("http://");
    AUTO_FREE char *authority = memory_copy(start, strcspn(start, "/?"));
    return claim(inspector, authority);
}

static enum stage take_http(struct inspector *inspector)
{
    struct error ignored;
    AUTO_BUFFER body = {0};
    struct http_parser *parser = inspector->parser = inspector->parser ?: http_parser_new();
    struct bytes rest = buffer_bytes(&inspector->seen);
    if (!http_parser_head(parser)
        && (!http_parse_head(parser, &rest, &ignored)
            || (http_parser_head(parser) && !claim_request(inspector, http_parser_head(parser)))))
        return STAGE_DISGUISED;
    if (http_parser_head(parser) && !http_parse_body(parser, &rest, &body, &ignored))
        return STAGE_DISGUISED;
    buffer_drop(&inspector->seen, inspector->seen.length - rest.length);
    if (!http_parser_finished(parser))
        return STAGE_HTTP;
    http_parser_free(TAKE(inspector->parser));
    inspector->scanned = 0;
    inspector->spaced = false;
    return inspector->upgraded ? STAGE_FIRST_LINE : STAGE_HTTP;
}

/* Lenient servers skip blanks before a request. Any word and a blank may then begin one. */
static enum stage take_first_line(struct inspector *inspector)
{
    struct buffer *seen = &inspector->seen;
    if (seen->data[0] == TLS_HANDSHAKE)
        return STAGE_TLS;
    while (inspector->scanned == 0 && seen->length > 0 && isspace(seen->data[0]))
        buffer_drop(seen, 1);
    for (; inspector->scanned < seen->length; inspector->scanned++) {
        uint8_t byte = seen->data[inspector->scanned];
        if (byte == '\n') {
            AUTO_FREE char *line = memory_copy(seen->data, inspector->scanned);
            if (strlen(line) < inspector->scanned)
                return STAGE_DISGUISED;
            return strcasestr(line, "HTTP/") ? STAGE_HTTP : nameless(inspector);
        }
        inspector->spaced = inspector->spaced || isspace(byte);
        if (!inspector->spaced && !isgraph(byte))
            return nameless(inspector);
    }
    return seen->length > HTTP_MAX_HEAD ? STAGE_DISGUISED : STAGE_FIRST_LINE;
}

void inspector_feed(struct inspector *inspector, struct bytes piece)
{
    static enum stage (*const steps[])(struct inspector *) = {take_first_line, take_tls, take_http};
    if (inspector->stage >= STAGE_OVER)
        return;
    buffer_put(&inspector->seen, piece.data, piece.length);
    while (inspector->stage < STAGE_OVER && inspector->seen.length > 0) {
        enum stage stage = inspector->stage;
        size_t length = inspector->seen.length;
        inspector->stage = steps[stage](inspector);
        if (inspector->stage == stage && inspector->seen.length == length)
            return;
    }
    if (inspector->stage == STAGE_DISGUISED)
        inspector->report(inspector->context, NULL);
    if (inspector->stage >= STAGE_OVER)
        release(inspector);
}
