#include "unit.h"

#include "base/memory.h"
#include "wire/handshake.h"
#include "wire/message.h"

#define NONCE UINT64_C(0x0102030405060708)

/* Paused sandboxes hold the other end, so these bytes can never change. */
static void assert_encoded(struct buffer *out, struct bytes expected)
{
    assert_int_equal(out->length, expected.length);
    assert_memory_equal(out->data, expected.data, expected.length);
    buffer_clear(out);
}

static void a_frame_is_partial_until_its_last_byte(void **state)
{
    (void)state;
    AUTO_BUFFER out = {0};
    struct frame frame;
    frame_put(&out, 7, MESSAGE_DATA, BYTES("hi"));
    for (size_t length = 0; length < out.length; length++)
        assert_int_equal(frame_parse((struct bytes){out.data, length}, &frame), FRAME_PARTIAL);
    assert_int_equal(frame_parse(buffer_bytes(&out), &frame), FRAME_WHOLE);
    assert_int_equal(frame.stream, 7);
    assert_int_equal(frame.type, MESSAGE_DATA);
    assert_int_equal(frame_size(&frame), out.length);
    assert_encoded(&out, BYTES("\0\0\0\2\0\0\0\7\22hi\xa5"));
}

static void a_bad_length_type_or_trailer_is_invalid(void **state)
{
    (void)state;
    struct frame frame;
    assert_int_equal(frame_parse(BYTES("\0\1\0\0\0\0\0\1\22"), &frame), FRAME_PARTIAL);
    assert_int_equal(frame_parse(BYTES("\0\1\0\1\0\0\0\1\22"), &frame), FRAME_INVALID);
    assert_int_equal(frame_parse(BYTES("\0\0\0\0\0\0\0\1\0\xa5"), &frame), FRAME_INVALID);
    assert_int_equal(frame_parse(BYTES("\0\0\0\0\0\0\0\1\22\0"), &frame), FRAME_INVALID);
}

static void credit_cannot_pass_the_window(void **state)
{
    (void)state;
    size_t credit = DOOR_WINDOW - 5;
    assert_false(frame_apply_credit(&(struct frame){.payload = BYTES("\0\0\0\6")}, &credit));
    assert_false(frame_apply_credit(&(struct frame){.payload = BYTES("\0\0\1")}, &credit));
    assert_true(frame_apply_credit(&(struct frame){.payload = BYTES("\0\0\0\5")}, &credit));
    assert_int_equal(credit, DOOR_WINDOW);
}

static void a_greeting_is_found_behind_any_remains_however_it_is_cut(void **state)
{
    (void)state;
    for (int round = 0; round < 300; round++) {
        AUTO_BUFFER sent = {0};
        handshake_put_hello(&sent, 99, true);
        sent.length = unit_random(sent.length);
        handshake_put_hello(&sent, NONCE, false);

        AUTO_BUFFER input = {0};
        AUTO_BUFFER answers = {0};
        for (struct reader rest = {.rest = buffer_bytes(&sent)}; rest.rest.length > 0;) {
            size_t step = 1 + unit_random(rest.rest.length < 100 ? 8 : rest.rest.length - 50);
            struct bytes piece = reader_bytes(&rest, MIN(step, rest.rest.length));
            buffer_put(&input, piece.data, piece.length);
            assert_int_equal(handshake_answer_hello(&input, &answers), rest.rest.length == 0);
        }
        assert_int_equal(input.length, 0);
        assert_encoded(&answers,
                       BYTES("\0\0\0\34\0\0\0\0\2sandpen door\1\2\3\4\5\6\7\10\0\0\0\1\0\0\0\0\xa5"));
    }
}

static void the_host_skips_answers_to_earlier_greetings(void **state)
{
    (void)state;
    AUTO_BUFFER greetings = {0};
    AUTO_BUFFER answers = {0};
    uint32_t version = 0;
    handshake_put_hello(&greetings, 1, true);
    handshake_put_hello(&greetings, NONCE, true);
    assert_true(handshake_answer_hello(&greetings, &answers));
    assert_false(handshake_find_welcome(&answers, NONCE, &version));
    assert_true(handshake_answer_hello(&greetings, &answers));
    buffer_put_text(&answers, "next");
    assert_true(handshake_find_welcome(&answers, NONCE, &version));
    assert_int_equal(version, DOOR_VERSION_NEWEST);
    assert_string_equal(buffer_text(&answers), "next");
}

static void messages_keep_their_released_layout(void **state)
{
    (void)state;
    AUTO_BUFFER out = {0};
    message_put_error(&out, &(struct message_error){2, "x"});
    assert_encoded(&out, BYTES("\0\0\0\2\0\0\0\1x\0"));
    message_put_output(&out, &(struct message_output){OUTPUT_STDERR, 3, BYTES("x")});
    assert_encoded(&out, BYTES("\2\0\0\0\0\0\0\0\3\0\0\0\1x"));
    message_put_exit(&out, &(struct message_exit){137, true, 4});
    assert_encoded(&out, BYTES("\x89\1\0\0\0\0\0\0\0\4"));
    message_put_entry(&out, &(struct message_entry){"p", "t", ENTRY_SYMLINK, 5, 6, 7});
    assert_encoded(&out, BYTES("\0\0\0\1p\0\0\0\0\1t\0\2\0\0\0\5\0\0\0\0\0\0\0\6\0\0\0\0\0\0\0\7"));
    message_put_change(&out, &(struct message_change){CHANGE_REMOVED, "p"});
    assert_encoded(&out, BYTES("\2\0\0\0\1p\0"));
    message_put_process_request(&out, &(struct process_request){1, PROCESS_CLOSE_INPUT, 3});
    assert_encoded(&out, BYTES("\0\0\0\0\0\0\0\1\0\0\0\4\0\0\0\0\0\0\0\3"));
    message_put_file_request(&out, &(struct file_request){"u", "p", NULL, FILE_RECURSIVE, 3, 4, 5, 6});
    assert_encoded(&out, BYTES("\0\0\0\1u\0\0\0\0\1p\0\0\0\0\0\0\0\0\0\2\0\0\0\3\0\0\0\4"
                               "\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0\6"));
    message_put_command(&out, &(struct command){"u", "w", true, 1, 2, 3, (const char *[]){"x", NULL},
                                                (const char *[]){NULL}});
    assert_encoded(&out,
                   BYTES("\0\0\0\1u\0\0\0\0\1w\0\1\0\1\0\2\0\0\0\0\0\0\0\3\0\0\0\1\0\0\0\1x\0\0\0\0\0"));
}

static void a_command_is_refused_when_cut_and_accepted_with_later_fields(void **state)
{
    (void)state;
    AUTO_BUFFER out = {0};
    struct command command = {
        "", "/", false, 24, 80, 9, (const char *[]){"ls", "", NULL}, (const char *[]){"A=1", NULL}};
    message_put_command(&out, &command);
    for (size_t length = 0; length < out.length; length++)
        assert_false(message_get_command((struct bytes){out.data, length}, &command));
    buffer_put_text(&out, "a later version's field");
    assert_true(message_get_command(buffer_bytes(&out), &command));
    assert_int_equal(command.rows, 24);
    assert_int_equal(command.columns, 80);
    assert_string_equal(command.argv[1], "");
    assert_null(command.argv[2]);
    assert_string_equal(command.env[0], "A=1");
    command_free_lists(&command);
}

static void fields_out_of_range_are_refused(void **state)
{
    (void)state;
    const struct message_entry entries[] = {{.type = 4}, {.mode = 010000}, {.size = UINT64_MAX}};
    for (size_t i = 0; i < COUNT(entries); i++) {
        AUTO_BUFFER out = {0};
        message_put_entry(&out, &entries[i]);
        assert_false(message_get_entry(buffer_bytes(&out), &(struct message_entry){0}));
    }
    assert_false(message_get_error(BYTES("\0\0\0\0\0\0\0\0\0"), &(struct message_error){0}));
    assert_false(message_get_output(BYTES("\3\0\0\0\0\0\0\0\0\0\0\0\0"), &(struct message_output){0}));
    assert_false(message_get_output(BYTES("\1\xff\0\0\0\0\0\0\0\0\0\0\0"), &(struct message_output){0}));
    assert_false(message_get_exit(BYTES("\0\0\xff\0\0\0\0\0\0\0"), &(struct message_exit){0}));
    assert_false(message_get_change(BYTES("\4\0\0\0\0\0"), &(struct message_change){0}));
}

static void only_plain_relative_paths_descend(void **state)
{
    (void)state;
    const char *good[] = {"a", "a/b", "...", ".a/..b/c..", " "};
    const char *bad[] = {"", ".", "..", "/", "/a", "a/", "a//b", "a/./b", "a/..", "../a"};
    for (size_t i = 0; i < COUNT(good); i++)
        assert_true(message_path_descends(good[i]));
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(message_path_descends(bad[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_partial_until_its_last_byte),
        cmocka_unit_test(a_bad_length_type_or_trailer_is_invalid),
        cmocka_unit_test(credit_cannot_pass_the_window),
        cmocka_unit_test(a_greeting_is_found_behind_any_remains_however_it_is_cut),
        cmocka_unit_test(the_host_skips_answers_to_earlier_greetings),
        cmocka_unit_test(messages_keep_their_released_layout),
        cmocka_unit_test(a_command_is_refused_when_cut_and_accepted_with_later_fields),
        cmocka_unit_test(fields_out_of_range_are_refused),
        cmocka_unit_test(only_plain_relative_paths_descend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
