/* Finding names in what a client sends, and secrets in what a server answers, however either is cut up. */
#include <zlib.h>

#include "base/memory.h"
#include "egress/inject.h"
#include "egress/inspector.h"
#include "egress/scrubber.h"
#include "http/base64.h"
#include "unit.h"

#define GET(host) "GET / HTTP/1.1\r\nHost: " host "\r\n"
#define WEBSOCKET GET("a") "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

static struct bytes next_piece(struct reader *reader, size_t most)
{
    size_t length = 1 + unit_random(most);
    return reader_bytes(reader, MIN(length, reader->rest.length));
}

static void note(void *found, const struct target *claim)
{
    AUTO_FREE char *entry = memory_format("<%s>", claim ? claim->host : "?");
    if (!strstr(buffer_text(found), entry))
        buffer_put_text(found, entry);
}

static void assert_names(uint16_t port, struct bytes sent, const char *expected)
{
    for (size_t most = 1; most < 5000; most *= 3) {
        AUTO_BUFFER found = {0};
        AUTO(inspector) inspector = inspector_new(port, note, &found);
        for (struct reader reader = {sent}; reader.rest.length > 0;)
            inspector_feed(inspector, next_piece(&reader, most));
        assert_string_equal(buffer_text(&found), expected);
    }
}

static void every_request_gives_its_host(void **state)
{
    (void)state;
    assert_names(80, BYTES("\r\n" GET("A:80") "\r\n" GET("b") "\r\n"), "<a><b>");
    assert_names(80, BYTES(GET("a") "Content-Length: 27\r\n\r\n" GET("b") "\r\n" GET("c") "\r\n"), "<a><c>");
    assert_names(80, BYTES("GET http://b/ HTTP/1.1\r\nHost: a\r\n\r\n"), "<a><b>");
    assert_names(80, BYTES(WEBSOCKET "\x81\x80mask"), "<a>");
    assert_names(80, BYTES(WEBSOCKET GET("b") "\r\n"), "<a><b>");
    assert_names(8080, BYTES(GET("a") "Host: b\r\n\r\n"), "<?>");
    assert_names(8080, BYTES("GET / HTTP/1.1\nHost: b\n\n"), "<?>");
    assert_names(8080, BYTES(GET("a") "Upgrade: h2c\r\n\r\n"), "<?>");
    assert_names(8080, BYTES("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), "<?>");
}

static void other_protocols_pass_except_on_the_ports_of_the_web(void **state)
{
    (void)state;
    const struct bytes openings[] = {BYTES("SSH-2.0-Client 1\r\n"), BYTES("\0\0\0\x08\x04\xd2\x16\x2f"),
                                     BYTES("GET key\r\n"), BYTES("*1\r\n$4\r\nPING\r\n")};
    for (size_t i = 0; i < COUNT(openings); i++) {
        assert_names(5432, openings[i], "");
        assert_names(443, openings[i], "<?>");
    }
}

/* A ClientHello with these extensions and a padding after them, in records of this size. */
static struct buffer hello_with(struct bytes extensions, uint8_t record)
{
    AUTO_BUFFER hello = {0};
    uint8_t size = (uint8_t)(extensions.length + 8);
    buffer_put_u32(&hello, 1U << 24 | (43U + size));
    buffer_put(&hello, (uint8_t[43]){3, 3, [36] = 2, 0x13, 1, 1, [42] = size}, 43);
    buffer_put(&hello, extensions.data, extensions.length);
    buffer_put(&hello, "\0\x15\0\4\0\0\0\0", 8);
    struct buffer records = {0};
    for (uint8_t length; (length = (uint8_t)MIN(record, hello.length)) > 0; buffer_drop(&hello, length)) {
        buffer_put(&records, (uint8_t[]){22, 3, 1, 0, length}, 5);
        buffer_put(&records, hello.data, length);
    }
    return records;
}

#define SERVER_NAME(letter) "\0\0\0\6\0\4\0\0\1" letter

static void a_client_hello_gives_its_name_across_records(void **state)
{
    (void)state;
    for (uint8_t record = 1; record < 90; record++) {
        AUTO_BUFFER named = hello_with(BYTES(SERVER_NAME("a")), record);
        AUTO_BUFFER twice = hello_with(BYTES(SERVER_NAME("a") SERVER_NAME("b")), record);
        AUTO_BUFFER nameless = hello_with(BYTES(""), record);
        assert_names(443, buffer_bytes(&named), "<a>");
        assert_names(443, (struct bytes){named.data, named.length - 1}, "<a>");
        assert_names(443, buffer_bytes(&twice), "<a><?>");
        assert_names(443, buffer_bytes(&nameless), "<?>");
        assert_names(636, buffer_bytes(&nameless), "");
    }
}

/* Drives the scrubber as http/proxy.h promises to. */
static bool scrub(const struct swaps *masks, const char *encoding, struct bytes body, struct buffer *out)
{
    struct error err;
    AUTO(scrubber) scrubber = scrubber_new(masks);
    AUTO_DRAFT head = {.reason = memory_format("OK")};
    AUTO_BUFFER input = {0};
    http_draft_add(&head, "Content-Encoding", encoding);
    assert_true(scrubber_take_head(scrubber, &head, true, &err));
    size_t most = 1 + unit_random(body.length);
    for (struct reader reader = {body};;) {
        struct bytes piece = input.length ? (struct bytes){0} : next_piece(&reader, most);
        buffer_put(&input, piece.data, piece.length);
        AUTO_BUFFER output = {0};
        if (!scrubber_take_body(scrubber, &input, reader.rest.length == 0, &output, &err))
            return false;
        assert_true(output.length < 4 * MIB);
        buffer_put(out, output.data, output.length);
        if (reader.rest.length == 0 && input.length == 0 && output.length == 0)
            return true;
    }
}

static void no_cut_or_compression_hides_a_value(void **state)
{
    (void)state;
    static const char *const words[] = {"abababac", "ab", "a", "c", "abababa", "abababacc"};
    AUTO_SWAPS masks = {0};
    swaps_add(&masks, "abababac", "1");
    swaps_add(&masks, "abababacc", "2");
    for (int round = 0; round < 300; round++) {
        AUTO_BUFFER body = {0};
        AUTO_BUFFER whole = {0};
        AUTO_BUFFER packed = {0};
        for (size_t n = round % 100 ? 1 + unit_random(30) : 100000; n > 0; n--)
            buffer_put_text(&body, words[unit_random(COUNT(words))]);
        swaps_apply(&masks, buffer_bytes(&body), true, &whole);
        assert_false(bytes_contain(buffer_bytes(&whole), "abababac"));
        uLongf size = compressBound(body.length);
        assert_int_equal(compress(buffer_reserve(&packed, size), &size, body.data, body.length), Z_OK);
        buffer_commit(&packed, size);

        for (int compressed = 0; compressed < 2; compressed++) {
            AUTO_BUFFER out = {0};
            assert_true(
                scrub(&masks, compressed ? "deflate" : "", buffer_bytes(compressed ? &packed : &body), &out));
            assert_string_equal(buffer_text(&out), buffer_text(&whole));
        }
        assert_false(scrub(&masks, "deflate", (struct bytes){packed.data, packed.length - 1}, &whole));
    }
}

static void a_value_is_found_anywhere_in_base64(void **state)
{
    (void)state;
    AUTO_SWAPS masks = {0};
    inject_add_masks(&masks, "correct horse", "<hidden>");
    for (int before = 0; before < 6; before++) {
        AUTO_FREE char *plain = memory_format("%.*scorrect horse!", before, "user::");
        AUTO_BUFFER encoded = {0};
        AUTO_BUFFER out = {0};
        base64_put(&encoded, bytes_of_text(plain));
        swaps_apply(&masks, buffer_bytes(&encoded), true, &out);
        assert_true(bytes_contain(buffer_bytes(&out), "<hidden>"));
    }
}

static void two_secrets_can_share_one_login(void **state)
{
    (void)state;
    AUTO_SWAPS masks = {0};
    AUTO_BUFFER out = {0};
    AUTO_DRAFT request = {"GET", memory_format("/")};
    http_draft_add(&request, "authorization", "basic VTpQ"); /* U:P */
    assert_true(inject_secret(&request, "U", "the user", &masks));
    assert_true(inject_secret(&request, "P", "the word", &masks));
    assert_string_equal(request.fields[0].value, "Basic dGhlIHVzZXI6dGhlIHdvcmQ=");
    swaps_apply(&masks, bytes_of_text(request.fields[0].value), true, &out);
    assert_string_equal(buffer_text(&out), "Basic VTpQ");
}

static void a_value_is_found_however_a_library_escapes_it(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "k/%2B%20%26%C3%A9~%2A%22%3D",
        "k%2F%2B%20%26%C3%A9~*%22%3D",
        "k%2F%2B+%26%C3%A9~%2A%22%3D",
        "k%2F%2B+%26%C3%A9%7E*%22%3D",
        "k%2f%2b+%26%c3%a9%7e*%22%3d",
        "k/+ &é~*\\\"=",
        "k/+ &\\u00e9~*\\\"=",
        "k\\/+ &\\u00e9~*\\\"=",
        "k/+ \\u0026é~*\\\"=",
        "k/+ \\u0026é~*\\\"\\u003d",
        "k/\\u002B \\u0026\\u00E9~*\\u0022=",
    };
    AUTO_SWAPS masks = {0};
    inject_add_masks(&masks, "k/+ &é~*\"=", "<hidden>");
    for (size_t i = 0; i < COUNT(forms); i++) {
        AUTO_BUFFER out = {0};
        swaps_apply(&masks, bytes_of_text(forms[i]), true, &out);
        assert_string_equal(buffer_text(&out), "<hidden>");
    }
}

/* X3As and X3Es are "_p," and "_q," in base64, and the first value passes for base64 too. */
static void a_value_in_a_login_is_never_taken_for_base64(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"Basic X3As_p", "Basic X3Asabcdefgh"},
                                           {"Basic X3Es_p", "Basic X3Esabcdefgh"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_SWAPS masks = {0};
        AUTO_BUFFER out = {0};
        AUTO_DRAFT request = {"GET", memory_format("/")};
        http_draft_add(&request, "Authorization", cases[i][0]);
        assert_true(inject_secret(&request, "_p", "abcdefgh", &masks));
        assert_false(inject_secret(&request, "_q", "the other", &masks));
        assert_string_equal(request.fields[0].value, cases[i][1]);
        swaps_apply(&masks, bytes_of_text(request.fields[0].value), true, &out);
        assert_string_equal(buffer_text(&out), cases[i][0]);
    }
}

static void a_value_never_completes_an_escape(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/?a=%_p", "/?a=%_p"}, {"/?a=_p&b=%4_p", "/?a=_p&b=%4_p"}, {"/?a=%3A_p", "/?a=%3Aabcdefgh"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_SWAPS masks = {0};
        AUTO_DRAFT request = {"GET", memory_format("%s", cases[i][0])};
        http_draft_add(&request, "Cookie", cases[i][0]);
        inject_secret(&request, "_p", "abcdefgh", &masks);
        assert_string_equal(request.target, cases[i][1]);
        assert_string_equal(request.fields[0].value, cases[i][1]);
    }
}

static void placeholders_are_counted_wherever_they_grow(void **state)
{
    (void)state;
    AUTO_DRAFT request = {"GET", memory_format("/_p?_p_p")};
    http_draft_add(&request, "X-Key", "_p _q");
    http_draft_add(&request, "Authorization", "Basic X3AsX3As");
    assert_int_equal(inject_count(&request, "_p"), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_request_gives_its_host),
        cmocka_unit_test(other_protocols_pass_except_on_the_ports_of_the_web),
        cmocka_unit_test(a_client_hello_gives_its_name_across_records),
        cmocka_unit_test(no_cut_or_compression_hides_a_value),
        cmocka_unit_test(a_value_is_found_anywhere_in_base64),
        cmocka_unit_test(a_value_is_found_however_a_library_escapes_it),
        cmocka_unit_test(a_value_in_a_login_is_never_taken_for_base64),
        cmocka_unit_test(a_value_never_completes_an_escape),
        cmocka_unit_test(placeholders_are_counted_wherever_they_grow),
        cmocka_unit_test(two_secrets_can_share_one_login),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
