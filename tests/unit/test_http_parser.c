#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/memory.h"
#include "http/parser.h"

#define POST "POST / HTTP/1.1\r\nHost: h\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

static const size_t steps[] = {1, 2, 7, SIZE_MAX};

/* Feeds `step` bytes at a time. Gives what follows the message, or NULL if it was refused. */
static const char *feed(struct http_parser *parser, const char *text, size_t step, struct buffer *body,
                        struct error *err)
{
    for (size_t left = strlen(text); left > 0 && !http_parser_finished(parser);) {
        size_t length = MIN(step, left);
        struct bytes input = {(const uint8_t *)text, length};
        if (!(http_parser_head(parser) ? http_parse_body(parser, &input, body, err)
                                       : http_parse_head(parser, &input, err)))
            return NULL;
        text += length - input.length;
        left -= length - input.length;
    }
    return text;
}

static void assert_body(const char *text, const char *expected, const char *rest)
{
    for (size_t i = 0; i < COUNT(steps); i++) {
        AUTO(http_parser) parser = http_parser_new();
        AUTO_BUFFER body = {0};
        struct error err;
        const char *after = feed(parser, text, steps[i], &body, &err);
        if (!after)
            fail_msg("%s\n%s", text, err.message);
        assert_true(http_parser_finished(parser));
        assert_string_equal(after, rest);
        assert_string_equal(buffer_text(&body), expected);
    }
}

static void assert_refused(const char *text, enum error_code code)
{
    for (size_t i = 0; i < COUNT(steps); i++) {
        AUTO(http_parser) parser = http_parser_new();
        AUTO_BUFFER body = {0};
        struct error err;
        if (feed(parser, text, steps[i], &body, &err))
            fail_msg("not refused: %s", text);
        assert_int_equal(err.code, code);
        assert_false(http_parser_finished(parser));
    }
}

static void a_head_is_cut_into_strings(void **state __attribute__((unused)))
{
    AUTO(http_parser) parser = http_parser_new();
    struct error err;
    const char *text = "\r\nPUT /a%20b?c=d HTTP/1.1\r\nhost:h\r\nEmpty:\r\nBlank: \t \r\nX:  a: b \t\r\n\r\n";
    assert_string_equal(feed(parser, text, 3, NULL, &err), "");
    const struct http_head *head = http_parser_head(parser);
    assert_string_equal(head->method, "PUT");
    assert_string_equal(head->target, "/a%20b?c=d");
    assert_int_equal(head->field_count, 4);
    assert_string_equal(http_head_field(head, "HOST"), "h");
    assert_string_equal(http_head_field(head, "empty"), "");
    assert_string_equal(http_head_field(head, "blank"), "");
    assert_string_equal(http_head_field(head, "x"), "a: b");
    assert_null(http_head_field(head, "y"));
    assert_true(head->keep_alive);
}

static void a_body_ends_where_its_framing_says(void **state __attribute__((unused)))
{
    assert_body(POST "\r\nNEXT", "", "NEXT");
    assert_body(POST "Content-Length: 0\r\n\r\nNEXT", "", "NEXT");
    assert_body(POST "Content-Length: 5\r\n\r\n\n \r\1aNEXT", "\n \r\1a", "NEXT");
    assert_body(CHUNKED "2\r\n \n\r\nA;x=y\r\n012345678\r\r\n0\r\n\r\nNEXT", " \n012345678\r", "NEXT");
    assert_body(CHUNKED "1\r\na\r\n0\r\nTrailer: t\r\n\r\nNEXT", "a", "NEXT");
    assert_body(POST "Connection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\nabNEXT", "ab", "NEXT");
    assert_body(POST "Connection: upgrade\r\nUpgrade: h2c\r\n\r\nNEXT", "", "NEXT");
    assert_body("GET / HTTP/1.0\r\n\r\nNEXT", "", "NEXT");
}

static void a_trailer_is_not_a_header(void **state __attribute__((unused)))
{
    AUTO(http_parser) parser = http_parser_new();
    AUTO_BUFFER body = {0};
    struct error err;
    assert_non_null(feed(parser, CHUNKED "0\r\nAuthorization: late\r\n\r\n", SIZE_MAX, &body, &err));
    assert_null(http_head_field(http_parser_head(parser), "Authorization"));
}

static void what_parsers_could_disagree_on_is_refused(void **state __attribute__((unused)))
{
    static const char *const cases[] = {
        POST "X: a\r\n b\r\n\r\n",
        POST "X:\r\n\tb\r\n\r\n",
        POST " Content-Length: 1\r\n\r\n",
        POST "Content-Length : 1\r\n\r\n",
        POST "X: a\nContent-Length: 1\r\n\r\n",
        POST "X: a\rContent-Length: 1\r\n\r\n",
        POST "X: a\r\n\n",
        POST ": a\r\n\r\n",
        POST "No colon\r\n\r\n",
        POST "X: \1\r\n\r\n",
        POST "Host: other\r\n\r\n",
        POST "Authorization: a\r\nAuthorization: b\r\n\r\n",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
        POST "Content-Length: 1, 1\r\n\r\n",
        POST "Content-Length: +1\r\n\r\n",
        POST "Content-Length: -1\r\n\r\n",
        POST "Content-Length: 0x1\r\n\r\n",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 18446744073709551617\r\n\r\n",
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        POST "Transfer-Encoding: xchunked\r\n\r\n",
        POST "Transfer-Encoding: identity\r\n\r\n",
        POST "Transfer-Encoding:\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        CHUNKED "1\na\r\n0\r\n\r\n",
        CHUNKED "1\r\na\n0\r\n\r\n",
        CHUNKED "1\r\naXX0\r\n\r\n",
        CHUNKED "1;x\ny\r\na\r\n0\r\n\r\n",
        CHUNKED "1 \r\na\r\n0\r\n\r\n",
        CHUNKED "0x1\r\na\r\n0\r\n\r\n",
        CHUNKED "10000000000000001\r\na\r\n0\r\n\r\n",
        CHUNKED "0\r\nX: a\r\n b\r\n\r\n",
        CHUNKED "0\r\nX: a\n\r\n",
        "GET / HTTP/1.1\r\n\r\n",
        "GET /\r\n\r\n",
        "GET / HTTP/2.0\r\nHost: h\r\n\r\n",
        "GET / RTSP/1.0\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\n",
        "GET /a b HTTP/1.1\r\nHost: h\r\n\r\n",
        "GET  / HTTP/1.1\r\nHost: h\r\n\r\n",
        "GET /\t HTTP/1.1\r\nHost: h\r\n\r\n",
        "GET /#a HTTP/1.1\r\nHost: h\r\n\r\n",
        "GET /\xc3\xa9 HTTP/1.1\r\nHost: h\r\n\r\n",
        "\x16\x03\x01",
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(cases[i], ERROR_INVALID_REQUEST);
}

static void limits_hold_to_the_byte(void **state __attribute__((unused)))
{
    int room = (int)(HTTP_MAX_HEAD - strlen(POST "X: \r\n\r\n"));
    AUTO_FREE char *longest = memory_format(POST "X: %0*d\r\n\r\n", room, 0);
    AUTO_FREE char *too_long = memory_format(POST "X: %0*d\r\n\r\n", room + 1, 0);
    assert_body(longest, "", "");
    assert_refused(too_long, ERROR_TOO_LARGE);

    AUTO_BUFFER fields = {0};
    for (int i = 1; i < HTTP_MAX_HEADERS; i++)
        buffer_put_text(&fields, "X: y\r\n");
    AUTO_FREE char *most = memory_format(POST "%s\r\n", buffer_text(&fields));
    AUTO_FREE char *too_many = memory_format(POST "%sX: y\r\n\r\n", buffer_text(&fields));
    assert_body(most, "", "");
    assert_refused(too_many, ERROR_TOO_LARGE);

    AUTO_FREE char *extension = memory_format(CHUNKED "1;%0*d", (int)HTTP_MAX_FRAMING, 0);
    AUTO_FREE char *trailer = memory_format(CHUNKED "0\r\nX: %0*d", (int)HTTP_MAX_FRAMING, 0);
    assert_refused(extension, ERROR_TOO_LARGE);
    assert_refused(trailer, ERROR_TOO_LARGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_head_is_cut_into_strings),
        cmocka_unit_test(a_body_ends_where_its_framing_says),
        cmocka_unit_test(a_trailer_is_not_a_header),
        cmocka_unit_test(what_parsers_could_disagree_on_is_refused),
        cmocka_unit_test(limits_hold_to_the_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
