#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/memory.h"
#include "http/tree.h"

#define REST "\"mode\":420,\"size\":0,\"modified_ms\":1}\n"
#define FOLDER "{\"type\":\"directory\",\"path\":\"\"," REST
#define FILE_AT(path) "{\"type\":\"file\",\"path\":\"" path "\"," REST
#define END "{\"type\":\"end\"}\n"

/* Parses `step` bytes at a time, and writes the items out again. */
static bool copy(struct bytes stream, size_t step, struct buffer *out, struct error *err)
{
    AUTO(tree_parser) parser = tree_parser_new();
    for (struct reader reader = {stream}; reader.rest.length > 0;) {
        for (struct bytes input = reader_bytes(&reader, MIN(step, reader.rest.length)); input.length > 0;) {
            struct tree_item item;
            if (!tree_parse(parser, &input, &item, err))
                return false;
            if (item.type == TREE_ENTRY)
                tree_put_entry(out, &item.entry);
            else if (item.type == TREE_DATA)
                buffer_put(out, item.data.data, item.data.length);
            else if (item.type == TREE_END)
                tree_put_end(out);
        }
    }
    return true;
}

static void assert_refused(const char *text, const char *cause)
{
    AUTO_BUFFER out = {0};
    struct error err;
    if (copy(bytes_of_text(text), SIZE_MAX, &out, &err))
        fail_msg("not refused: %s", text);
    assert_int_equal(err.code, ERROR_INVALID_REQUEST);
    if (!strstr(err.message, cause))
        fail_msg("\"%s\" does not say \"%s\"", err.message, cause);
}

static void a_tree_survives_being_cut_anywhere(void **state __attribute__((unused)))
{
    AUTO_BUFFER stream = {0};
    tree_put_entry(&stream, &(struct message_entry){"", "", ENTRY_DIRECTORY, 0755, 4096, -5});
    tree_put_entry(&stream, &(struct message_entry){"a \"b\"\n\xff+%", "", ENTRY_FILE, 04755, 4, INT64_MAX});
    buffer_put(&stream, "{\0\n\xff", 4);
    tree_put_entry(&stream, &(struct message_entry){"link", "../\xfe", ENTRY_SYMLINK, 0777, 4, 0});
    tree_put_entry(&stream, &(struct message_entry){"fifo", "", ENTRY_OTHER, 0, 0, 0});
    tree_put_end(&stream);

    for (size_t step = 1; step <= stream.length; step++) {
        AUTO_BUFFER out = {0};
        struct error err;
        assert_true(copy(buffer_bytes(&stream), step, &out, &err));
        assert_int_equal(out.length, stream.length);
        assert_memory_equal(out.data, stream.data, stream.length);
    }
}

static void a_path_must_stay_below_the_root(void **state __attribute__((unused)))
{
    static const char *const paths[] = {"", "/etc", "..", "a/../..", "%2E%2E/a", "a//b", "a/", ".", "%2Fetc"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        AUTO_FREE char *text = memory_format(FOLDER FILE_AT("%s"), paths[i]);
        assert_refused(text, "does not stay below");
    }
}

static void a_malformed_stream_is_refused(void **state __attribute__((unused)))
{
    assert_refused(FILE_AT("a"), "not its first entry");
    assert_refused(FILE_AT("") FILE_AT("a"), "not a folder");
    assert_refused(END, "no root");
    assert_refused(FOLDER END "\n", "after its end");
    assert_refused("[]\n", "not an entry");
    assert_refused("{\"type\":\"file\",\"type\":\"end\"}\n", "not an entry");
    assert_refused("{\"type\":\"device\"}\n", "unknown type");
    assert_refused(FOLDER FILE_AT("a%00"), "bad path");
    assert_refused(FOLDER FILE_AT("a%"), "bad path");
    assert_refused("{\"type\":\"symlink\",\"path\":\"\"," REST, "bad target");
    assert_refused("{\"type\":\"file\",\"path\":\"\",\"size\":-1}\n", "bad size");
    assert_refused("{\"type\":\"file\",\"path\":\"\",\"size\":1,\"mode\":1.5}\n", "bad mode");

    AUTO_FREE char *line = memory_format("%*s", (int)TREE_MAX_LINE + 1, "");
    AUTO_FREE char *name = memory_format(FOLDER FILE_AT("%0256d"), 0);
    assert_refused(line, "line that is too long");
    assert_refused(name, "name that is too long");
}

static void the_senders_error_is_passed_on(void **state __attribute__((unused)))
{
    AUTO_BUFFER out = {0};
    struct error err;
    const char *text = FOLDER "{\"type\":\"error\",\"error\":{\"code\":\"not_found\",\"message\":\"m\","
                              "\"hint\":\"h\"}}\n";
    assert_false(copy(bytes_of_text(text), 5, &out, &err));
    assert_int_equal(err.code, ERROR_NOT_FOUND);
    assert_string_equal(err.message, "m");
    assert_string_equal(err.hint, "h");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_survives_being_cut_anywhere),
        cmocka_unit_test(a_path_must_stay_below_the_root),
        cmocka_unit_test(a_malformed_stream_is_refused),
        cmocka_unit_test(the_senders_error_is_passed_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
