#include "agents/provider.h"

#include <ctype.h>
#include <string.h>

#include "agents/dialect.h"
#include "base/memory.h"
#include "base/text.h"
#include "egress/url.h"

#define BLANKS " \t\r\n"
#define SECTION "models"

static const struct {
    const char *name;
    const struct dialect *dialect;
    const char *url;
    bool needs_key;
    const char *url_variables[2]; /* as the provider's own clients read them */
} known[] = {
    {"openai", &dialect_openai, "https://api.openai.com/v1", true, {"OPENAI_BASE_URL", "OPENAI_API_BASE"}},
    {"anthropic", &dialect_anthropic, "https://api.anthropic.com", true, {"ANTHROPIC_BASE_URL"}},
    {"openrouter", &dialect_compatible, "https://openrouter.ai/api/v1", true},
    {"ollama", &dialect_compatible, "http://127.0.0.1:11434/v1"},
    {"mock"},
};

/* It is overwritten too, since /proc shows the environment as it first was. */
static char *take_key(const char *variable)
{
    char *value = getenv(variable);
    if (!value)
        return NULL;
    const char *start = value + strspn(value, BLANKS);
    char *key = *start ? memory_copy(start, strcspn(start, BLANKS)) : NULL;
    explicit_bzero(value, strlen(value));
    unsetenv(variable);
    return key;
}

static bool set_url(char **place, const char *text, struct error *err)
{
    AUTO_URL url = {0};
    if (!url_parse(text, NULL, &url, err))
        return false;
    size_t length = strlen(url.whole);
    free(*place);
    *place = memory_copy(url.whole, length - (url.whole[length - 1] == '/'));
    return true;
}

static struct provider *add(struct providers *providers, const char *name, const struct dialect *dialect)
{
    char *variable = memory_format("%s_API_KEY", name);
    for (char *at = variable; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper(*at) : '_';
    providers->items = memory_resize(providers->items, providers->count + 1, sizeof(*providers->items));
    providers->items[providers->count] =
        (struct provider){memory_format("%s", name), dialect, NULL, variable, take_key(variable)};
    return &providers->items[providers->count++];
}

static bool load_known(struct providers *providers, struct error *err)
{
    for (size_t i = 0; i < COUNT(known); i++) {
        struct provider *provider = add(providers, known[i].name, known[i].dialect);
        provider->url = memory_format("%s", known[i].url ?: "");
        provider->needs_key = known[i].needs_key;
        for (size_t j = COUNT(known[i].url_variables); j-- > 0;) {
            const char *variable = known[i].url_variables[j], *value = variable ? getenv(variable) : NULL;
            if (value && *value && !set_url(&provider->url, value, err))
                return error_wrap(err, "%s", variable);
            provider->needs_key &= !value || !*value;
        }
    }
    return true;
}

bool providers_load(struct config *config, struct providers *providers, struct error *err)
{
    if (!load_known(providers, err))
        return false;
    const char *setting;
    for (size_t i = 0; (setting = config_name_at(config, SECTION, i)); i++) {
        const char *name = setting + strlen(SECTION ".");
        struct provider *provider = (struct provider *)providers_find(providers, name, err)
                                        ?: add(providers, name, &dialect_compatible);
        provider->needs_key = false;
        if (!set_url(&provider->url, config_text(config, setting), err))
            return config_blame(config, setting, err);
    }

    const char *searxng = config_text(config, "search.searxng"), *brave = config_text(config, "search.brave");
    providers->brave_key = take_key("BRAVE_API_KEY");
    return (!searxng || set_url(&providers->searxng_url, searxng, err)
            || config_blame(config, "search.searxng", err))
           && (set_url(&providers->brave_url, brave ?: "https://api.search.brave.com", err)
               || config_blame(config, "search.brave", err));
}

void providers_clear(struct providers *providers)
{
    for (struct provider *each = providers->items; providers->count > 0; each++, providers->count--) {
        free(each->name);
        free(each->url);
        free(each->key_variable);
        free(each->key);
    }
    free(providers->items);
    free(providers->searxng_url);
    free(providers->brave_key);
    free(providers->brave_url);
    *providers = (struct providers){0};
}

const struct provider *providers_find(const struct providers *providers, const char *name, struct error *err)
{
    AUTO_BUFFER names = {0};
    for (size_t i = 0; i < providers->count; i++) {
        if (strcasecmp(providers->items[i].name, name) == 0)
            return &providers->items[i];
        buffer_put_format(&names, "%s%s", i ? ", " : "", providers->items[i].name);
    }
    if (*name)
        error_fill(err, ERROR_INVALID_REQUEST, "There is no provider \"%.100s\"", name);
    else
        error_fill(err, ERROR_INVALID_REQUEST, "An agent needs a provider");
    error_fill_hint(
        err, "Choose one of %s. For another server with OpenAI's API, choose openai and give its base_url.",
        buffer_text(&names));
    return NULL;
}
