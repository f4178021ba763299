#include "unit.h"

#include "base/memory.h"
#include "guest/entry.h"
#include "guest/environment.h"
#include "guest/path.h"
#include "guest/record.h"

#define PASSWD "root:x:0:0:root:/root:/bin/bash\nuser:x:1001:1002::/home/user:/bin/zsh\n"
#define GROUP "sudo:x:27:other,user\nown:x:1002:user\nusers:x:100:username\nlast:x:7:user"

static void assert_account(const char *user, const char *passwd, const char *group, const char *expected)
{
    struct failure failure;
    AUTO(account) account = account_parse(user, bytes_of_text(passwd), bytes_of_text(group), &failure);
    assert_non_null(account);
    AUTO_BUFFER text = {0};
    buffer_put_format(&text, "%s %u %s %s", account->name, account->uid, account->home, account->shell);
    for (size_t i = 0; i < account->group_count; i++)
        buffer_put_format(&text, " %u", account->groups[i]);
    assert_string_equal(buffer_text(&text), expected);
}

static void a_user_is_found_by_name_or_number_with_its_groups(void **state)
{
    (void)state;
    const char *names[] = {"", "user", "1001"};
    for (size_t i = 0; i < COUNT(names); i++)
        assert_account(names[i], PASSWD, GROUP, "user 1001 /home/user /bin/zsh 1002 27 7");
    assert_account("root", PASSWD, GROUP, "root 0 /root /bin/bash 0");
}

static void an_image_needs_no_entries(void **state)
{
    (void)state;
    assert_account("", "", "", "user 1000 /workspace /bin/sh 1000");
    assert_account("root", "", "", "root 0 /root /bin/sh 0");
    assert_account("1234", "", "", "1234 1234 /workspace /bin/sh 1234");
    assert_account("", "node:x:1000:1000::/home/node:", "", "node 1000 /home/node /bin/sh 1000");
}

static void files_are_read_as_editors_save_them(void **state)
{
    (void)state;
    assert_account("a", "\357\273\277a:x:5:6::/h:/s \r\n", "g:x:9:b, a\r\n", "a 5 /h /s 6 9");
    assert_account("a", "#a:x:1:1\n\n+::::::\na\na:x::\na:x:-1:1\n  a:x:5:6", "g\ng:x:z:a",
                   "a 5 /workspace /bin/sh 6");
}

static void an_unknown_user_never_becomes_another(void **state)
{
    (void)state;
    const char *names[] = {"nobody", "use", "User", "-1", "4294967295", "4294967296", "0 ", "root:x"};
    for (size_t i = 0; i < COUNT(names); i++) {
        struct failure failure;
        assert_null(account_parse(names[i], BYTES(PASSWD "nobody:x::"), BYTES(GROUP), &failure));
        assert_int_equal(failure.number, EUSERS);
    }
}

static void paths_resolve_under_the_workspace_or_the_home(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"", "/workspace"},  {"./a//b/", "/workspace/a/b"}, {"../a", "/workspace/../a"}, {"//", "/"},
        {"~", "/home/user"}, {"~/.a", "/home/user/.a"},     {"~a", "/workspace/~a"},     {"/a/~", "/a/~"},
    };
    struct failure failure;
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *path = path_resolve(cases[i][0], "/home/user/", &failure);
        assert_string_equal(path, cases[i][1]);
    }
    AUTO_FREE char *longest = memory_format("%0*d", (int)MESSAGE_MAX_PATH, 0);
    assert_null(path_resolve(longest, "/", &failure));
    assert_int_equal(failure.number, ENAMETOOLONG);
}

static void a_later_variable_replaces_an_earlier_one(void **state)
{
    (void)state;
    struct account account = {.name = (char *)"u", .home = (char *)"/h", .shell = (char *)"/s"};
    const char *extra[] = {"A=1", "PATH=", "AB=2", "A=3=4", "HOME=/other", NULL};
    char **list = environment_build(&account, "/w", false, extra);
    AUTO_BUFFER text = {0};
    for (char **variable = list; *variable; variable++)
        buffer_put_format(&text, "%s ", *variable);
    environment_free(list);
    assert_string_equal(buffer_text(&text),
                        "USER=u LOGNAME=u SHELL=/s PWD=/w LANG=C.UTF-8 PATH= AB=2 A=3=4 HOME=/other ");
}

static void a_record_keeps_the_latest_output_with_its_channels(void **state)
{
    (void)state;
    struct record *record = record_new();
    AUTO_BUFFER written = {0};
    AUTO_BUFFER channels = {0};
    while (written.length < 3 * RECORD_SIZE) {
        size_t start = written.length;
        uint8_t channel = (uint8_t)(OUTPUT_STDOUT + unit_random(2));
        for (size_t left = unit_random(unit_random(20) == 0 ? 100000 : 20); left > 0; left--) {
            buffer_put_u8(&written, (uint8_t)unit_random(256));
            buffer_put_u8(&channels, channel);
        }
        record_append(record, channel,
                      (struct bytes){buffer_bytes(&written).data + start, written.length - start});
    }
    uint64_t expected = written.length - RECORD_SIZE;
    struct message_output piece;
    for (uint64_t offset = 0; record_read(record, offset, &piece); offset = expected) {
        assert_int_equal(piece.offset, expected);
        assert_in_range(piece.data.length, 1, MESSAGE_MAX_DATA);
        assert_memory_equal(piece.data.data, written.data + expected, piece.data.length);
        for (size_t i = 0; i < piece.data.length; i++)
            assert_int_equal(piece.channel, channels.data[expected++]);
    }
    assert_int_equal(expected, written.length);
    record_free(record);
}

static void times_before_1970_keep_a_valid_fraction(void **state)
{
    (void)state;
    struct timespec time = entry_times(-1500).pair[1];
    assert_int_equal(time.tv_sec, -2);
    assert_int_equal(time.tv_nsec, 500000000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_user_is_found_by_name_or_number_with_its_groups),
        cmocka_unit_test(an_image_needs_no_entries),
        cmocka_unit_test(files_are_read_as_editors_save_them),
        cmocka_unit_test(an_unknown_user_never_becomes_another),
        cmocka_unit_test(paths_resolve_under_the_workspace_or_the_home),
        cmocka_unit_test(a_later_variable_replaces_an_earlier_one),
        cmocka_unit_test(a_record_keeps_the_latest_output_with_its_channels),
        cmocka_unit_test(times_before_1970_keep_a_valid_fraction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
