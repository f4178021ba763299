#include "egress/settings.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "egress/host.h"
#include "http/base64.h"
#include "wire/message.h"

#define SEPARATORS ", \t"
#define DEFAULT_CONNECTIONS 256
/* With the 128 visits of its previews, this leaves 64 of a door's streams for commands and files. */
#define MAX_CONNECTIONS 320
#define PROXY_PORT 80

static_assert(MAX_CONNECTIONS <= DOOR_MAX_GUEST_STREAMS, "A guest must be able to open them all");

void egress_settings_clear(struct egress_settings *settings)
{
    rules_clear(&settings->policy.ceiling);
    patterns_clear(&settings->policy.allow_private);
    json_decref(TAKE(settings->lists));
    for (size_t i = 0; i < COUNT(settings->proxies); i++)
        free(TAKE(settings->proxies[i].credentials));
    patterns_clear(&settings->no_proxy);
    patterns_clear(&settings->by_name);
    json_decref(TAKE(settings->variables));
    buffer_free(&settings->amendments);
    buffer_free(&settings->authorities);
}

static json_t *split(const char *text)
{
    json_t *words = json_array();
    for (size_t length; text && (length = strcspn(text += strspn(text, SEPARATORS), SEPARATORS)) > 0;
         text += length)
        json_array_append_new(words, json_stringn(text, length));
    return words;
}

static bool read_patterns(struct config *config, const char *name, json_t *lists, struct patterns *patterns,
                          struct error *err)
{
    json_auto_t *words = split(config_text(config, name));
    return patterns_add(patterns, words, lists, err) || config_blame(config, name, err);
}

/* The operator's hosts are added to those of a mirror. */
static bool read_lists(struct config *config, json_t *lists, struct error *err)
{
    const char *name;
    for (size_t i = 0; (name = config_name_at(config, "lists", i)); i++) {
        AUTO_PATTERNS checked = {0};
        if (!read_patterns(config, name, NULL, &checked, err))
            return false;
        const char *list = name + strlen("lists.");
        json_t *words = split(config_text(config, name));
        json_array_extend(words, json_object_get(lists, list));
        json_object_set_new(lists, list, words);
    }
    return true;
}

static bool read_policy(struct config *config, json_t *lists, struct policy *policy, struct error *err)
{
    bool internet = true;
    if (!config_flag(config, "egress.internet", &internet, err))
        return false;
    policy->ceiling.offline = !internet;
    policy->ceiling.listed = config_text(config, "egress.allow");
    return read_patterns(config, "egress.allow", lists, &policy->ceiling.allow, err)
           && read_patterns(config, "egress.deny", lists, &policy->ceiling.deny, err)
           && read_patterns(config, "egress.allow_private", lists, &policy->allow_private, err);
}

/* No message quotes the address, which may hold a password. */
static bool parse_proxy(const char *url, struct proxy *proxy, struct error *err)
{
    if (strncasecmp(url, "http://", strlen("http://")) == 0)
        url += strlen("http://");
    const char *at = strrchr(url, '@'), *start = at ? at + 1 : url;
    AUTO_FREE char *authority = memory_copy(start, strcspn(start, "/"));
    AUTO_BUFFER login = {0};
    if (strstr(url, "://") || !target_parse_authority(authority, PROXY_PORT, &proxy->at)
        || (at
            && !text_put_percent_decoded(&login, (struct bytes){(const uint8_t *)url, (size_t)(at - url)},
                                         false))) {
        error_fill(err, ERROR_INVALID_REQUEST, "a proxy must be http://[USER:PASSWORD@]HOST:PORT");
        return error_hint(err, "Set egress.proxy in " CONFIG_FILE " to such an address, or to none.");
    }
    if (at) {
        AUTO_BUFFER encoded = {0};
        buffer_put_text(&login, strchr(buffer_text(&login), ':') ? "" : ":");
        base64_put(&encoded, buffer_bytes(&login));
        proxy->credentials = memory_copy(encoded.data, encoded.length);
    }
    return true;
}

/* As curl reads it: a name stands for those below it too, and what makes no sense is passed over. */
static void read_no_proxy(const char *text, struct patterns *patterns)
{
    json_auto_t *words = split(text);
    for (size_t i = 0; i < json_array_size(words); i++) {
        struct error ignored;
        const char *word = json_string_value(json_array_get(words, i));
        word += text_equal(word, "*") ? 0 : strspn(word, "*.");
        json_auto_t *forms = json_pack("[s, s+]", word, "*.", word);
        (void)!patterns_add(patterns, forms, NULL, &ignored);
    }
}

/* A wildcard in a list must not leave every name to the proxy. */
static void add_exact_names(json_t *names, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (*json_string_value(json_array_get(list, i)) != '*')
            json_array_append(names, json_array_get(list, i));
}

static bool read_proxies(struct config *config, struct egress_settings *settings, struct error *err)
{
    static const char *const variables[] = {"http_proxy", "https_proxy"};
    const char *chosen = config_text(config, "egress.proxy");
    for (size_t i = 0; i < COUNT(variables); i++) {
        AUTO_FREE char *found = chosen ? NULL : host_variable(variables[i]);
        const char *url = chosen ?: found;
        if (url && *url && strcasecmp(url, "none") != 0 && !parse_proxy(url, &settings->proxies[i], err))
            return chosen ? config_blame(config, "egress.proxy", err) : error_wrap(err, "%s", variables[i]);
    }
    AUTO_FREE char *exceptions = host_variable("no_proxy");
    read_no_proxy(config_text(config, "egress.no_proxy") ?: exceptions, &settings->no_proxy);

    bool all = false;
    if (!config_flag(config, "egress.proxy_resolves", &all, err))
        return false;
    json_auto_t *names = all ? json_pack("[s]", "*") : json_array();
    for (void *at = json_object_iter(settings->lists); at && !all;
         at = json_object_iter_next(settings->lists, at))
        add_exact_names(names, json_object_iter_value(at));
    return !settings->proxies[0].at.port && !settings->proxies[1].at.port
               ? true
               : patterns_add(&settings->by_name, names, NULL, err);
}

bool egress_settings_load(struct config *config, struct egress_settings *settings, struct error *err)
{
    settings->max_connections = DEFAULT_CONNECTIONS;
    settings->lists = json_object();
    settings->variables = json_object();
    return host_read_mirrors(config, settings, err) && read_lists(config, settings->lists, err)
           && read_policy(config, settings->lists, &settings->policy, err)
           && config_number(config, "egress.max_connections", 1, MAX_CONNECTIONS, &settings->max_connections,
                            err)
           && read_proxies(config, settings, err)
           && host_read_authorities(config, &settings->authorities, err);
}
