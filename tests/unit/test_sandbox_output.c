/* Keeping and judging a command's output. */
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "sandbox/capture.h"
#include "sandbox/outcome.h"
#include "unit.h"

static void any_text_in_any_pieces_keeps_whole_characters_and_counts_the_rest(void **state)
{
    (void)state;
    const char *const characters[] = {"a", "é", "€", "😀"};
    for (int round = 0; round < 5000; round++) {
        AUTO_BUFFER text = {0};
        for (size_t count = unit_random(30); count > 0; count--)
            buffer_put_text(&text, characters[unit_random(COUNT(characters))]);
        struct capture capture = {.limit = unit_random(60)};
        for (struct reader reader = {buffer_bytes(&text)}; reader.rest.length > 0;)
            capture_put(&capture, reader_bytes(&reader, 1 + unit_random(reader.rest.length)));

        AUTO_BUFFER kept = {0};
        size_t omitted = capture_render(&capture, &kept);
        assert_true(text_is_utf8(buffer_bytes(&kept)));
        assert_int_equal(omitted > 0, text.length > capture.limit);
        assert_in_range(MIN(text.length, capture.limit) - (text.length - omitted), 0, 6);

        size_t head = strcspn(buffer_text(&kept), "\n");
        AUTO_BUFFER expected = {0};
        buffer_put(&expected, text.data, head);
        if (omitted > 0)
            buffer_put_format(&expected, "\n[... %zu bytes omitted ...]\n%s", omitted,
                              buffer_text(&text) + head + omitted);
        assert_string_equal(buffer_text(&kept), buffer_text(&expected));
        capture_free(&capture);
    }
}

static void limits_are_named_only_when_they_were_hit_during_the_command(void **state)
{
    (void)state;
    const struct launch_usage roomy = {.disk_free_bytes = 100 * MIB, .memory_kills = 1, .refused_forks = 1};
    const struct launch_usage full = {.memory_kills = 1, .refused_forks = 1};
    const struct {
        uint8_t code;
        struct launch_usage before, after;
        const char *complaint, *outcome, *limit;
    } cases[] = {
        {137, roomy, roomy, "", "failed", ""},
        {137, roomy, {.disk_free_bytes = MIB, .memory_kills = 2}, "", "resource_kill", "memory"},
        {0, roomy, {.disk_free_bytes = MIB, .memory_kills = 2}, "", "ok", "memory"},
        {1, roomy, {.disk_free_bytes = MIB, .refused_forks = 2}, "", "resource_kill", "processes"},
        {1, roomy, full, "", "resource_kill", "disk"},
        {1, full, full, "", "failed", ""},
        {1, roomy, roomy, "OSError: No space left on device", "resource_kill", "disk"},
        {1, roomy, roomy, "No space left on device: '/dev/shm/a'", "resource_kill", "shared_memory"},
        {0, roomy, roomy, "No space left on device", "ok", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct evidence evidence = {{cases[i].code}, .before = cases[i].before, .after = cases[i].after};
        evidence_note_output(&evidence,
                             &(struct message_output){OUTPUT_STDERR, 0, bytes_of_text(cases[i].complaint)});
        struct command_ending ending = outcome_judge(&evidence);
        assert_string_equal(ending.outcome, cases[i].outcome);
        assert_string_equal(ending.limit, cases[i].limit);
        evidence_free(&evidence);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_text_in_any_pieces_keeps_whole_characters_and_counts_the_rest),
        cmocka_unit_test(limits_are_named_only_when_they_were_hit_during_the_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
