/* HTTP and HTTPS addresses, taken apart by libcurl. */
#pragma once

#include "base/error.h"
#include "egress/address.h"

#define URL_MAX_LENGTH 8192

struct url {
    bool secure;
    struct target target;
    char *whole; /* without a fragment */
    char *path;  /* with its query, in visible ASCII */
};

void url_clear(struct url *url);
#define AUTO_URL __attribute__((cleanup(url_clear))) struct url

/* `base` is NULL, or what `text` is relative to. One that holds a user or a password is refused. */
MUST_USE bool url_parse(const char *text, const char *base, struct url *url, struct error *err);
