#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "wire/launch.h"

static const struct launch_request start = {
    .type = LAUNCH_START,
    .id = 0x0102030405060708,
    .image = 9,
    .vcpu = 2,
    .memory_mib = 256,
    .disk_mib = 512,
    .max_processes = 64,
    .expires_at = 0x0a0b,
};

/* A launcher outlives its server, so these bytes may only ever grow at the end. */
static const char start_bytes[] = "\1\1\1\2\3\4\5\6\7\10"
                                  "\0\0\0\0\0\0\0\11\0"
                                  "\0\0\0\2\0\0\1\0\0\0\2\0\0\0\0\100"
                                  "\0\0\0\0\0\0\12\13";
#define START_LENGTH (sizeof(start_bytes) - 1)

static bool get(const void *data, size_t length, struct launch_request *request, struct error *err)
{
    return launch_get_request((struct bytes){data, length}, request, err);
}

static void a_request_keeps_its_released_form(void **state)
{
    (void)state;
    struct error err;
    struct launch_request request;
    assert_true(get(start_bytes, START_LENGTH, &request, &err));
    const struct launch_request *both[] = {&start, &request};
    for (size_t i = 0; i < COUNT(both); i++) {
        AUTO_BUFFER message = {0};
        launch_put_request(&message, both[i]);
        assert_true(message.length >= START_LENGTH);
        assert_memory_equal(message.data, start_bytes, START_LENGTH);
    }
}

static void missing_fields_are_zero_and_unknown_ones_are_ignored(void **state)
{
    (void)state;
    struct error err;
    struct launch_request request;
    assert_true(get(start_bytes, START_LENGTH - 8, &request, &err));
    assert_int_equal(request.max_processes, 64);
    assert_int_equal(request.expires_at, 0);
    assert_true(get(start_bytes, START_LENGTH + 1, &request, &err));
    assert_int_equal(request.expires_at, 0x0a0b);
    assert_false(get(start_bytes, START_LENGTH - 1, &request, &err));
    assert_false(get("", 0, &request, &err));
}

static void another_version_is_refused_with_the_fix(void **state)
{
    (void)state;
    struct error err;
    struct launch_request request;
    assert_false(get("\2\3", 2, &request, &err));
    assert_non_null(strstr(err.hint, "restart"));
}

static void sizes_are_held_to_their_ranges(void **state)
{
    (void)state;
    struct launch_request request;
    const struct {
        const char *name;
        uint32_t *field, min, max;
    } ranges[] = {
        {"vcpu", &request.vcpu, 1, LAUNCH_MAX_VCPU},
        {"memory_mib", &request.memory_mib, LAUNCH_MIN_MEMORY_MIB, LAUNCH_MAX_MEMORY_MIB},
        {"disk_mib", &request.disk_mib, LAUNCH_MIN_DISK_MIB, LAUNCH_MAX_DISK_MIB},
        {"max_processes", &request.max_processes, LAUNCH_MIN_PROCESSES, LAUNCH_MAX_PROCESSES},
    };
    for (size_t i = 0; i < COUNT(ranges); i++) {
        const uint32_t values[] = {ranges[i].min, ranges[i].max, ranges[i].min - 1, ranges[i].max + 1};
        for (size_t j = 0; j < COUNT(values); j++) {
            request = start;
            *ranges[i].field = values[j];
            struct error err = {0};
            AUTO_BUFFER message = {0};
            launch_put_request(&message, &request);
            assert_int_equal(get(message.data, message.length, &request, &err), j < 2);
            assert_int_equal(strstr(err.message, ranges[i].name) != NULL, j >= 2);
        }
    }
}

static void the_longest_reply_fits_and_comes_back_whole(void **state)
{
    (void)state;
    struct launch_reply sent = {.type = REPLY_ENDED, .id = 7, .fresh = true, .ending = ENDING_LEASE};
    sent.usage = (struct launch_usage){1, 2, 3, 4, 5, 6, 7, 8};
    sent.error.code = ERROR_NO_CAPACITY;
    memset(sent.error.message, 'm', sizeof(sent.error.message) - 1);
    memset(sent.error.hint, 'h', sizeof(sent.error.hint) - 1);
    memset(sent.line, 'l', sizeof(sent.line) - 1);
    AUTO_BUFFER message = {0};
    launch_put_reply(&message, &sent);
    assert_true(message.length <= LAUNCH_MAX_MESSAGE);

    struct launch_reply got;
    assert_true(launch_get_reply(buffer_bytes(&message), &got));
    assert_true(got.type == REPLY_ENDED && got.id == 7 && got.fresh && got.ending == ENDING_LEASE);
    assert_memory_equal(&got.usage, &sent.usage, sizeof(got.usage));
    assert_memory_equal(&got.error, &sent.error, sizeof(got.error));
    assert_string_equal(got.line, sent.line);
}

static void a_newer_launchers_codes_become_known_ones(void **state)
{
    (void)state;
    struct launch_reply reply = {.type = REPLY_ERROR, .ending = ENDING_COUNT, .error.code = ERROR_CODE_COUNT};
    AUTO_BUFFER message = {0};
    launch_put_reply(&message, &reply);
    assert_true(launch_get_reply(buffer_bytes(&message), &reply));
    assert_int_equal(reply.ending, ENDING_CRASHED);
    assert_int_equal(reply.error.code, ERROR_INTERNAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_keeps_its_released_form),
        cmocka_unit_test(missing_fields_are_zero_and_unknown_ones_are_ignored),
        cmocka_unit_test(another_version_is_refused_with_the_fix),
        cmocka_unit_test(sizes_are_held_to_their_ranges),
        cmocka_unit_test(the_longest_reply_fits_and_comes_back_whole),
        cmocka_unit_test(a_newer_launchers_codes_become_known_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
