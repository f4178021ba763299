/* What a web page, a provider, a skill or a person can put before the server. */
#include <string.h>

#include "agents/dialect.h"
#include "agents/engage.h"
#include "agents/html.h"
#include "agents/post.h"
#include "agents/skill.h"
#include "agents/workspace.h"
#include "base/memory.h"
#include "base/text.h"
#include "egress/url.h"
#include "http/events.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

/* Any event may come from a provider, and any history from a box. */
static void speak(const struct dialect *dialect, struct bytes input)
{
    struct error err;
    AUTO_EVENTS events = {0};
    AUTO_MODEL_REPLY reply = {0};
    json_auto_t *messages = json_array();
    while (input.length > 0 && events_parse(&events, &input, &err)) {
        json_t *event = events.whole
                            ? json_loadb(buffer_text(&events.data), events.data.length, JSON_ALLOW_NUL, NULL)
                            : NULL;
        if (json_array_append_new(messages, event) == 0)
            (void)!dialect->take_event(&reply, event, &err);
    }
    require(json_array_append_new(messages, model_reply_message(&reply)) == 0);
    struct model_request request = {"model", "", messages};
    json_auto_t *encoded = dialect->encode(&request);
    require(encoded && json_dumpb(encoded, NULL, 0, 0) > 0);
    model_reply_clear(&reply);
    mock_reply(&request, &reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    speak(&dialect_openai, (struct bytes){data, size});
    speak(&dialect_anthropic, (struct bytes){data, size});

    struct error err;
    AUTO_FREE char *text = memory_copy(data, size);
    AUTO_BUFFER page = {0}, path = {0};
    html_put_text(&page, text);
    json_decref(skill_parse(text, &err));
    if (workspace_resolve(text, &path, &err))
        require(!strstr(buffer_text(&path), "/../") && !strstr(buffer_text(&path), "//"));

    AUTO_URL url = {0};
    if (url_parse(text, size % 2 ? "https://a.example/b/c" : NULL, &url, &err))
        require(*url.path == '/' && !strpbrk(url.whole, " \r\n") && url.target.port > 0);

    AUTO_FREE char *quoted = post_quote("stamp", text);
    for (const char *at = quoted; (at = strpbrk(at, "\n\r\v\f")); at++)
        require(text_starts_with(at, "\n> "));
    (void)!engage_decide((struct engage_member[]){{text, ENGAGE_STICKY}, {"a", ENGAGE_PATTERN, "a+b"}}, 2,
                         text, &err);
    return 0;
}
