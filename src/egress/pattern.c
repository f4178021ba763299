#include "egress/pattern.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

void patterns_clear(struct patterns *patterns)
{
    while (patterns->count > 0)
        free(patterns->items[--patterns->count].name);
    free(TAKE(patterns->items));
}

static bool parse_ports(char *text, struct pattern *pattern)
{
    const char *first_text = strsep(&text, "-");
    uint64_t first, last;
    if (!text_parse_number(first_text, 10, UINT16_MAX, &first)
        || !text_parse_number(text ?: first_text, 10, UINT16_MAX, &last) || first == 0 || last < first)
        return false;
    pattern->first_port = (uint16_t)first;
    pattern->last_port = (uint16_t)last;
    return true;
}

static bool parse_range(char *text, struct pattern *pattern)
{
    const char *base = strsep(&text, "/");
    unsigned width = strchr(base, ':') ? 128 : 32;
    uint64_t bits = width;
    if (!address_parse(base, &pattern->base) || (text && !text_parse_number(text, 10, width, &bits)))
        return false;
    pattern->kind = PATTERN_RANGE;
    pattern->bits = (unsigned)bits + 128 - width;
    return true;
}

/* An address in an unusual spelling, such as 010.0.0.1, is refused: its writer may have meant another. */
static bool parse_host(char *text, struct pattern *pattern)
{
    if (text_equal(text, "*")) {
        pattern->kind = PATTERN_ANY;
        return true;
    }
    if (strpbrk(text, ":/") || text[strspn(text, "0123456789.")] == '\0')
        return parse_range(text, pattern);
    bool wild = text_starts_with(text, "*.");
    struct target target;
    if (!target_parse(text + (wild ? 2 : 0), 0, &target) || target.is_address)
        return false;
    pattern->kind = wild ? PATTERN_SUBDOMAINS : PATTERN_NAME;
    pattern->name = memory_format("%s", target.host);
    return true;
}

static bool parse(char *text, struct pattern *pattern)
{
    char *ports = NULL;
    if (*text == '[') {
        ports = text + 1;
        text = strsep(&ports, "]");
        if (!ports || !strchr(text, ':') || (*ports && *ports != ':'))
            return false;
        ports = *ports ? ports + 1 : NULL;
    } else if (strchr(text, ':') == strrchr(text, ':')) {
        ports = text;
        text = strsep(&ports, ":");
    }
    return (!ports || parse_ports(ports, pattern)) && parse_host(text, pattern);
}

static bool add_pattern(struct patterns *patterns, const char *text, struct error *err)
{
    if (patterns->count == PATTERNS_MAX)
        return error_set(err, ERROR_INVALID_REQUEST, "A list can have %d hosts at most", PATTERNS_MAX);
    AUTO_FREE char *copy = memory_format("%s", text);
    struct pattern pattern = {0};
    if (!parse(copy, &pattern)) {
        error_fill(err, ERROR_INVALID_REQUEST, "\"%.100s\" is not a host", text);
        return error_hint(err,
                          strstr(text, "://")
                              ? "Give the host alone, with no scheme or path."
                              : "Write example.org, *.example.org or 192.0.2.0/24, with :PORT if you like. "
                                "Give other scripts in their xn-- form.");
    }
    patterns->items = memory_resize(patterns->items, patterns->count + 1, sizeof(pattern));
    patterns->items[patterns->count++] = pattern;
    return true;
}

static bool add_list(struct patterns *patterns, const char *name, json_t *lists, struct error *err)
{
    const json_t *list = json_object_get(lists, name);
    if (list)
        return patterns_add(patterns, list, NULL, err);
    AUTO_BUFFER known = {0};
    for (void *at = json_object_iter(lists); at; at = json_object_iter_next(lists, at))
        buffer_put_format(&known, " @%s", json_object_iter_key(at));
    error_fill(err, ERROR_INVALID_REQUEST, "This server has no list @%.100s", name);
    return error_hint(err, "The operator can add it under [lists] in sandpen.conf. There are:%s",
                      known.length ? buffer_text(&known) : " none");
}

bool patterns_add(struct patterns *patterns, const json_t *texts, json_t *lists, struct error *err)
{
    if (!json_is_array(texts) || json_array_size(texts) > PATTERNS_MAX)
        return error_set(err, ERROR_INVALID_REQUEST, "Hosts come in a list, of %d at most", PATTERNS_MAX);
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const json_t *item = json_array_get(texts, i);
        const char *text = json_string_value(item);
        if (!text || strlen(text) != json_string_length(item))
            return error_set(err, ERROR_INVALID_REQUEST, "A host must be a string with no NUL in it");
        if (lists && *text == '@' ? !add_list(patterns, text + 1, lists, err)
                                  : !add_pattern(patterns, text, err))
            return false;
    }
    return true;
}

static bool covers_host(const struct pattern *pattern, const struct target *target)
{
    if (pattern->kind == PATTERN_ANY)
        return true;
    if (target->is_address || pattern->kind == PATTERN_RANGE)
        return target->is_address && pattern->kind == PATTERN_RANGE
               && address_within(&target->address, &pattern->base, pattern->bits);
    if (pattern->kind == PATTERN_NAME)
        return text_equal(target->host, pattern->name);
    size_t length = strlen(target->host), suffix = strlen(pattern->name);
    return length > suffix && target->host[length - suffix - 1] == '.'
           && text_equal(target->host + length - suffix, pattern->name);
}

static bool match(const struct patterns *patterns, unsigned kinds, const struct target *target, bool any_port)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct pattern *pattern = &patterns->items[i];
        bool port = any_port || pattern->first_port == 0
                    || (target->port >= pattern->first_port && target->port <= pattern->last_port);
        if (port && (pattern->kind & kinds) && covers_host(pattern, target))
            return true;
    }
    return false;
}

bool patterns_cover(const struct patterns *patterns, unsigned kinds, const struct target *target)
{
    return match(patterns, kinds, target, false);
}

bool patterns_admit(const struct patterns *patterns, unsigned kinds, const struct target *target)
{
    return match(patterns, kinds, target, target->port == 0);
}
