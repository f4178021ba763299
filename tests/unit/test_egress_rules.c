/* Addresses, patterns and verdicts. Nothing here opens a socket. */
#include "egress/rules.h"
#include "unit.h"

static struct target target_of(const char *authority)
{
    struct target target;
    assert_true(target_parse_authority(authority, 0, &target));
    return target;
}

static enum address_kind kind_of(const char *spelling)
{
    struct target target;
    if (!target_parse(spelling, 0, &target) || !target.is_address)
        fail_msg("%s is no address", spelling);
    return address_kind(&target.address);
}

static void every_spelling_of_an_address_has_its_kind(void **state)
{
    (void)state;
    static const char *const lists[] = {
        [ADDRESS_PUBLIC] =
            "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
            "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 "
            "198.17.255.255 198.20.0.0 223.255.255.255 203.0.113.1 ::ffff:203.0.113.1 "
            "64:ff9b::203.0.113.1 2001:200:: 2001:db8::1 2003:: 3fff::",
        [ADDRESS_PRIVATE] =
            "0 0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 "
            "127.0.0.1. 127.1 2130706433 0x7f000001 0X7F.1 0177.0.0.1 017700000001 172.16.0.0 "
            "172.31.255.255 192.168.0.0 192.168.255.255 198.18.0.1 224.0.0.1 239.255.255.255 "
            "240.0.0.0 255.255.255.255 :: ::1 0:0:0:0:0:0:0:1 ::ffff:127.0.0.1 ::FFFF:7f00:1 "
            "::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 "
            "100::1 fc00:: fdff::1 fec0::1 ff02::1 4000::",
        [ADDRESS_METADATA] = "169.254.169.254 2852039166 0xa9fea9fe 0251.0376.0251.0376 169.254.43518 "
                             "::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 168.63.129.16 100.100.100.200 "
                             "192.0.0.192 fd00:ec2::254 fd20:ce::254 fe80::1 febf::1",
    };
    for (size_t kind = 0; kind < COUNT(lists); kind++) {
        AUTO_FREE char *copy = strdup(lists[kind]);
        for (char *rest = copy, *spelling; (spelling = strsep(&rest, " "));)
            if (kind_of(spelling) != kind)
                fail_msg("%s is of kind %d", spelling, kind_of(spelling));
    }
}

static void a_host_has_one_form_or_is_refused(void **state)
{
    (void)state;
    static const char *const forms[][2] = {
        {"API.Example.org.:443", "api.example.org:443"},
        {"[2001:DB8:0::1]:80", "[2001:db8::1]:80"},
        {"[::ffff:10.0.0.1]", "10.0.0.1"},
        {"0x0a.1:1", "10.0.0.1:1"},
    };
    for (size_t i = 0; i < COUNT(forms); i++) {
        struct target target = target_of(forms[i][0]);
        assert_string_equal(target_text(&target).text, forms[i][1]);
    }
    static const char *const refused[] = {"",    ".",    "a..b",  ".a",           "a b",
                                          "a/b", "me@a", "a:",    "a:0",          "a:65536",
                                          "::1", "[::1", "[a.b]", "[fe80::1%lo]", "a\r\n"};
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(target_parse_authority(refused[i], 0, &(struct target){0}));
}

static bool add(struct patterns *patterns, const char *text)
{
    struct error err;
    json_auto_t *list = json_pack("[s]", text);
    return patterns_add(patterns, list, NULL, &err);
}

static void patterns_cover_what_they_say_and_no_more(void **state)
{
    (void)state;
    static const struct {
        const char *pattern, *covered, *not_covered;
    } cases[] = {
        {"Example.org.", "example.org:1", "www.example.org:1"},
        {"example.org", "example.org", "example.org.evil.example"},
        {"*.example.org", "a.b.example.org:1", "example.org:1"},
        {"*.example.org", "a.example.org:1", "badexample.org:1"},
        {"example.org:443", "example.org:443", "example.org:444"},
        {"example.org:10-20", "example.org:20", "example.org"},
        {"*:22", "[::1]:22", "example.org:23"},
        {"10.1.2.0/23", "10.1.3.255:1", "10.1.4.0:1"},
        {"10.0.0.0/8", "[64:ff9b::10.0.0.1]:1", "10.example.org:1"},
        {"0.0.0.0/0", "1.2.3.4:1", "[2001:db8::1]:1"},
        {"[2001:db8::/33]:5", "[2001:db8:7fff::]:5", "[2001:db8:8000::]:5"},
        {"::/0", "[2001:db8::1]:1", "1.2.3.4:1"},
        {"::1", "[::1]:1", "[::2]:1"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_PATTERNS patterns = {0};
        struct target covered = target_of(cases[i].covered), other = target_of(cases[i].not_covered);
        if (!add(&patterns, cases[i].pattern) || !patterns_cover(&patterns, PATTERN_ALL, &covered)
            || patterns_cover(&patterns, PATTERN_ALL, &other))
            fail_msg("%s", cases[i].pattern);
    }
    static const char *const refused[] = {"",       "*.",     "*a.org",     "a.*.org", "010.0.0.1",
                                          "10.1",   "0x7f.1", "a:0",        "a:2-1",   "a/8",
                                          "::/129", "[a]:1",  "*.10.0.0.1", "é.org"};
    for (size_t i = 0; i < COUNT(refused); i++)
        if (add(&(struct patterns){0}, refused[i]))
            fail_msg("%s", refused[i]);
}

static void pick_rules(struct rules *rules)
{
    static const char *const texts[] = {"a.example",      "*.example", "b.example:80", "*:443", "10.0.0.0/8",
                                        "203.0.113.0/24", "*"};
    *rules = (struct rules){unit_random(16) == 0, unit_random(2)};
    for (size_t n = unit_random(4); n > 0; n--)
        assert_true(add(unit_random(3) ? &rules->allow : &rules->deny, texts[unit_random(COUNT(texts))]));
}

/* Each step learns more. One that was refused is never allowed later, and the ceiling alone is never looser.
 */
static void knowledge_and_ceilings_only_ever_refuse(void **state)
{
    (void)state;
    static const char *const hosts[] = {"a.example:80", "b.example:443", "c.test:80"};
    static const char *const addresses[] = {"203.0.113.1", "10.0.0.1", "169.254.0.1"};
    size_t allowed = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_RULES rules = {0};
        AUTO_RULES ceiling = {0};
        pick_rules(&rules);
        pick_rules(&ceiling);
        struct attempt steps[5] = {{target_of(hosts[unit_random(3)])}};
        steps[1] = steps[0];
        steps[0].target.port = 0;
        steps[2] = (struct attempt){steps[1].target, true, target_of(addresses[unit_random(3)]).address,
                                    unit_random(8) == 0};
        steps[3] = steps[2];
        steps[3].claim = target_of(hosts[unit_random(3)]);
        steps[4] = steps[3];
        steps[4].disguised = unit_random(2);

        bool refused = false;
        for (const struct attempt *step = steps; step < steps + COUNT(steps); step++) {
            bool passes = rules_judge(&(struct policy){ceiling}, &rules, step) == VERDICT_ALLOWED;
            assert_false(passes && (refused || rules_judge(&(struct policy){0}, &ceiling, step)));
            assert_false(passes && step->resolved && (step->own_address || address_kind(&step->address)));
            refused = !passes;
        }
        allowed += !refused;
    }
    assert_in_range(allowed, 500, 15000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_an_address_has_its_kind),
        cmocka_unit_test(a_host_has_one_form_or_is_refused),
        cmocka_unit_test(patterns_cover_what_they_say_and_no_more),
        cmocka_unit_test(knowledge_and_ceilings_only_ever_refuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
