/* The manifest of a saved machine, and the encoding that CRIU is spoken to in. */
#include <string.h>

#include "launcher/container/protobuf.h"
#include "launcher/manifest.h"
#include "unit.h"

static const struct launch_request saved = {.image = 7, .vcpu = 2, .memory_mib = 512, .disk_mib = 64};

static bool suits(bool saved_with_memory, struct launch_request sandbox, uint8_t flags, struct error *err)
{
    AUTO_BUFFER manifest = {0};
    manifest_put(&manifest, &saved, saved_with_memory);
    sandbox.save_flags = flags;
    return manifest_check(buffer_text(&manifest), &sandbox, err);
}

static void test_memory_needs_the_same_sizes_and_a_disk_does_not(void **state)
{
    (void)state;
    struct error err;
    struct launch_request smaller = saved, other_image = saved, other_kind = saved;
    smaller.memory_mib = 256;
    other_image.image = 8;
    other_kind.isolation = ISOLATION_MICROVM;
    assert_true(suits(true, saved, SAVE_MEMORY, &err));
    assert_true(suits(true, smaller, 0, &err));
    assert_true(suits(false, smaller, 0, &err));
    assert_false(suits(true, smaller, SAVE_MEMORY, &err));
    assert_string_equal(err.message, "the machine was saved with memory_mib 512, not 256");
    assert_false(suits(false, saved, SAVE_MEMORY, &err));
    assert_false(suits(false, other_image, 0, &err));
    /* The host never mounts what a microVM wrote, whatever the server asks for. */
    assert_false(suits(false, other_kind, 0, &err));
}

/* A release must go on reading this. */
static void test_format_1_is_read(void **state)
{
    (void)state;
    struct error err;
    assert_true(manifest_check("format 1\nisolation 0\nimage 7\ndisk_mib 64\n", &saved, &err));
    assert_false(manifest_check("format 1\nisolation 0\nimage 7\n", &saved, &err));
    assert_non_null(strstr(err.message, "has no disk_mib"));
}

/* The expected bytes follow from the wire format: a tag, then a varint or a length. */
static void test_fields_are_written_and_found(void **state)
{
    (void)state;
    AUTO_BUFFER message = {0};
    protobuf_put_number(&message, 1, 150);
    protobuf_put_bytes(&message, 2, bytes_of_text("testing"));
    assert_string_equal(buffer_text(&message), "\x08\x96\x01\x12\x07testing");
    protobuf_put_number(&message, 64, UINT64_MAX);

    struct bytes whole = buffer_bytes(&message);
    assert_int_equal(protobuf_number(whole, 1), 150);
    assert_memory_equal(protobuf_bytes(whole, 2).data, "testing", 7);
    assert_int_equal(protobuf_number(whole, 64), UINT64_MAX);
    assert_int_equal(protobuf_number(whole, 3), 0);
    for (size_t length = 0; length < whole.length; length++)
        assert_int_equal(protobuf_number((struct bytes){whole.data, length}, 64), 0);
}

int main(void)
{
    struct error err;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_memory_needs_the_same_sizes_and_a_disk_does_not),
        cmocka_unit_test(test_format_1_is_read),
        cmocka_unit_test(test_fields_are_written_and_found),
    };
    return manifest_prepare(&err) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
