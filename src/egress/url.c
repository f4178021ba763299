#include "egress/url.h"

#include <curl/curl.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

DEFINE_AUTO(Curl_URL, curl_url_cleanup)

void url_clear(struct url *url)
{
    free(TAKE(url->whole));
    free(TAKE(url->path));
}

/* NULL if it has no such part. */
static char *part_of(CURLU *parsed, CURLUPart part)
{
    char *found = NULL;
    char *copy = curl_url_get(parsed, part, &found, CURLU_DEFAULT_PORT) == CURLUE_OK
                     ? memory_format("%s", found)
                     : NULL;
    curl_free(found);
    return copy;
}

static char *encode(const char *text)
{
    AUTO_BUFFER encoded = {0};
    for (const uint8_t *at = (const uint8_t *)text; *at; at++)
        if (*at > ' ' && *at <= '~')
            buffer_put_u8(&encoded, *at);
        else
            buffer_put_format(&encoded, "%%%02X", *at);
    return memory_copy(buffer_text(&encoded), encoded.length);
}

static bool take_apart(CURLU *parsed, struct url *url)
{
    AUTO_FREE char *scheme = part_of(parsed, CURLUPART_SCHEME);
    AUTO_FREE char *user = part_of(parsed, CURLUPART_USER);
    AUTO_FREE char *host = part_of(parsed, CURLUPART_HOST);
    AUTO_FREE char *port = part_of(parsed, CURLUPART_PORT);
    AUTO_FREE char *path = part_of(parsed, CURLUPART_PATH);
    AUTO_FREE char *query = part_of(parsed, CURLUPART_QUERY);
    if (!scheme || user || !host || !port || !path)
        return false;
    AUTO_FREE char *authority = memory_format("%s:%s", host, port);
    url->secure = text_equal(scheme, "https");
    if ((!url->secure && !text_equal(scheme, "http")) || !target_parse_authority(authority, 0, &url->target)
        || url->target.port == 0)
        return false;
    struct target named = url->target;
    named.port = named.port == (url->secure ? 443 : 80) ? 0 : named.port;
    url->path = memory_format("%s%s%s", path, query ? "?" : "", query ?: "");
    url->whole = memory_format("%s://%s%s", scheme, target_text(&named).text, url->path);
    return true;
}

bool url_parse(const char *text, const char *base, struct url *url, struct error *err)
{
    AUTO(Curl_URL) parsed = curl_url();
    AUTO_FREE char *encoded = strlen(text) <= URL_MAX_LENGTH ? encode(text) : NULL;
    if (parsed && encoded && (!base || curl_url_set(parsed, CURLUPART_URL, base, 0) == CURLUE_OK)
        && curl_url_set(parsed, CURLUPART_URL, encoded, 0) == CURLUE_OK && take_apart(parsed, url))
        return true;
    /* It is not quoted, as it may hold a password. */
    return error_set(
        err, ERROR_INVALID_REQUEST,
        "An address must begin with http:// or https://, name a host in ASCII, hold no password and "
        "have %d characters at most",
        URL_MAX_LENGTH);
}
