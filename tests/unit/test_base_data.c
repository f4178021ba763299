#include "unit.h"

#include <limits.h>
#include <locale.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/id.h"
#include "base/text.h"

static void a_buffer_is_a_queue_with_a_nul_after_it(void **state)
{
    (void)state;
    AUTO_BUFFER buffer = {0};
    size_t put = 0;
    size_t dropped = 0;
    assert_string_equal(buffer_text(&buffer), "");
    for (int round = 0; round < 3000; round++) {
        size_t length = unit_random(300);
        uint8_t *room = buffer_reserve(&buffer, length + unit_random(50));
        for (size_t i = 0; i < length; i++)
            room[i] = (uint8_t)(put++ % 251);
        buffer_commit(&buffer, length);
        length = unit_random(buffer.length + 1);
        buffer_drop(&buffer, length);
        dropped += length;

        assert_int_equal(buffer.length, put - dropped);
        for (size_t i = 0; i < buffer.length; i++)
            assert_int_equal(buffer.data[i], (dropped + i) % 251);
        assert_int_equal(buffer.data[buffer.length], 0);
    }
    assert_true(buffer.capacity < 8 * KIB);
}

static void numbers_are_big_endian_and_strings_are_counted(void **state)
{
    (void)state;
    AUTO_BUFFER buffer = {0};
    buffer_put_u8(&buffer, 1);
    buffer_put_u32(&buffer, 0x02030405);
    buffer_put_u64(&buffer, 0xf60708090a0b0c0d);
    buffer_put_string(&buffer, "hi");
    struct bytes expected = BYTES("\1\2\3\4\5\xf6\7\10\11\12\13\14\15\0\0\0\2hi\0");
    assert_int_equal(buffer.length, expected.length);
    assert_memory_equal(buffer.data, expected.data, expected.length);

    struct reader reader = {.rest = expected};
    assert_int_equal(reader_u8(&reader), 1);
    assert_int_equal(reader_u32(&reader), 0x02030405);
    assert_int_equal(reader_u64(&reader), 0xf60708090a0b0c0d);
    assert_string_equal(reader_string(&reader, 2), "hi");
    assert_false(reader.failed);
}

static void a_malformed_string_fails_the_reader_for_good(void **state)
{
    (void)state;
    const struct bytes inputs[] = {
        BYTES("\0\0\0\3abc\0\1"), BYTES("\0\0\0\2a\0\0\1"),    BYTES("\0\0\0\2abc\1"),
        BYTES("\0\0\0\2ab"),      BYTES("\xff\xff\xff\xff\1"), BYTES("\1"),
    };
    for (size_t i = 0; i < COUNT(inputs); i++) {
        struct reader reader = {.rest = inputs[i]};
        assert_string_equal(reader_string(&reader, 2), "");
        assert_int_equal(reader_u8(&reader), 0);
        assert_true(reader.failed);
    }
}

static void a_number_is_digits_alone_and_within_its_limit(void **state)
{
    (void)state;
    uint64_t value;
    assert_true(text_parse_number("18446744073709551615", 10, UINT64_MAX, &value));
    assert_int_equal(value, UINT64_MAX);
    assert_true(text_parse_number("0755", 8, 07777, &value));
    assert_int_equal(value, 0755);
    const char *bad[] = {"", " 1", "1 ", "+1", "-1", "0x1", "1.0", "18446744073709551616"};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(text_parse_number(bad[i], 10, UINT64_MAX, &value));
    assert_false(text_parse_number("8", 8, 100, &value));
    assert_false(text_parse_number("6", 10, 5, &value));
    assert_int_equal(value, 0755);
}

static void a_key_matches_only_whole_and_at_the_start_of_a_line(void **state)
{
    (void)state;
    const char *lines = "oom_kill_disable 1\nunder oom_kill 2\n\noom_kill\t 3\nempty \n";
    uint64_t value;
    assert_true(text_find_number(lines, "oom_kill", &value));
    assert_int_equal(value, 3);
    assert_false(text_find_number(lines, "kill", &value));
    assert_false(text_find_number(lines, "empty", &value));
}

static void utf8_is_judged_as_the_c_library_does(void **state)
{
    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    const uint8_t edges[] = {0x41, 0x7f, 0x80, 0xbf, 0xc0};
    for (unsigned first = 0x101; first <= 0xffff; first++) {
        for (size_t i = 0; i < 2 * COUNT(edges); i++) {
            uint8_t data[] = {(uint8_t)(first >> 8), (uint8_t)first, edges[i / 2], i % 2 ? 0x80 : 0x20};
            wchar_t point = 0;
            size_t length = mbrtowc(&point, (const char *)data, sizeof(data), &(mbstate_t){0});
            size_t expected = length > sizeof(data) || point > 0x10ffff ? 0 : length;
            assert_int_equal(text_character_length((struct bytes){data, sizeof(data)}), expected);
        }
    }
    assert_false(text_is_utf8(BYTES("a\xe2\x82")));
}

static void text_is_made_safe_for_where_it_goes(void **state)
{
    (void)state;
    AUTO_BUFFER out = {0};
    text_put_utf8(&out, BYTES("a\xff€\xe2\x82"));
    assert_string_equal(buffer_text(&out), "a�€��");
    buffer_clear(&out);
    text_put_printable(&out, BYTES("é\033[2J\n\0\xc2\x9b\xff"));
    assert_string_equal(buffer_text(&out), "é\\x1b[2J\\x0a\\x00\\xc2\\x9b\\xff");
    buffer_clear(&out);
    text_put_printable(&out, (struct bytes){(const uint8_t[]){0xe2, 0x80, 0xae}, 3});
    assert_string_equal(buffer_text(&out), "\\xe2\\x80\\xae");
    buffer_clear(&out);
    text_put_percent_encoded(&out, "/a b&é+%");
    assert_string_equal(buffer_text(&out), "/a%20b%26%C3%A9%2B%25");
}

static void percent_decoding_refuses_broken_escapes_and_nul(void **state)
{
    (void)state;
    AUTO_BUFFER out = {0};
    assert_true(text_put_percent_decoded(&out, BYTES("a+%2b%C3%a9"), true));
    assert_true(text_put_percent_decoded(&out, BYTES("+"), false));
    assert_string_equal(buffer_text(&out), "a +é+");
    const struct bytes bad[] = {BYTES("%"), BYTES("%4"), BYTES("%4g"), BYTES("%00"), BYTES("a\0b")};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(text_put_percent_decoded(&out, bad[i], false));
}

static void an_id_has_one_spelling(void **state)
{
    (void)state;
    uint64_t id;
    assert_string_equal(id_text(ID_SANDBOX, 0xab).text, "sbx-00000000000000ab");
    assert_true(id_parse(ID_SANDBOX, "sbx-ff000000000000ab", &id));
    assert_int_equal(id, 0xff000000000000ab);
    const char *bad[] = {"", "sbx-ab", "cmd-00000000000000ab", "sbx-00000000000000AB",
                         "sbx-00000000000000ab/"};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(id_parse(ID_SANDBOX, bad[i], &id));
    assert_int_not_equal(id_new(), id_new());
}

static void times_and_deadlines_saturate(void **state)
{
    (void)state;
    char text[CLOCK_TEXT_SIZE];
    assert_string_equal(clock_format(951782400007, text), "2000-02-29T00:00:00.007Z");
    assert_string_equal(clock_format(INT64_MIN, text), "1970-01-01T00:00:00.000Z");
    assert_string_equal(clock_format(INT64_MAX, text), "9999-12-31T23:59:59.999Z");
    assert_int_equal(clock_after(CLOCK_NEVER - 1), CLOCK_NEVER);
    assert_int_equal(clock_until(CLOCK_NEVER), -1);
    assert_int_equal(clock_until(CLOCK_NEVER - 1), INT_MAX);
    assert_int_equal(clock_until(clock_now() - 1), 0);
}

static void an_error_gathers_context_and_keeps_its_code_and_hint(void **state)
{
    (void)state;
    struct error err;
    error_set(&err, ERROR_NOT_FOUND, "no %s", "file");
    error_hint(&err, "Make one.");
    error_wrap(&err, "step %d", 2);
    assert_int_equal(err.code, ERROR_NOT_FOUND);
    assert_string_equal(err.message, "step 2: no file");
    assert_string_equal(err.hint, "Make one.");

    errno = EACCES;
    error_errno(&err, "after %s", err.hint);
    assert_string_equal(err.message, "after Make one.: Permission denied");
    assert_string_equal(err.hint, "");
    assert_int_equal(errno, EACCES);
}

static void every_error_code_has_its_own_name_and_a_status(void **state)
{
    (void)state;
    for (enum error_code code = 0; code < ERROR_CODE_COUNT; code++) {
        assert_int_equal(error_code_from_name(error_code_name(code)), code);
        assert_in_range(error_code_http_status(code), 400, 599);
    }
    assert_int_equal(error_code_from_name("from_the_future"), ERROR_INTERNAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_is_a_queue_with_a_nul_after_it),
        cmocka_unit_test(numbers_are_big_endian_and_strings_are_counted),
        cmocka_unit_test(a_malformed_string_fails_the_reader_for_good),
        cmocka_unit_test(a_number_is_digits_alone_and_within_its_limit),
        cmocka_unit_test(a_key_matches_only_whole_and_at_the_start_of_a_line),
        cmocka_unit_test(utf8_is_judged_as_the_c_library_does),
        cmocka_unit_test(text_is_made_safe_for_where_it_goes),
        cmocka_unit_test(percent_decoding_refuses_broken_escapes_and_nul),
        cmocka_unit_test(an_id_has_one_spelling),
        cmocka_unit_test(times_and_deadlines_saturate),
        cmocka_unit_test(an_error_gathers_context_and_keeps_its_code_and_hint),
        cmocka_unit_test(every_error_code_has_its_own_name_and_a_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
