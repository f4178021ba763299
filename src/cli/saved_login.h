/* The server and key that `sandpen login` keeps for this user, in sandpen/login.json under $XDG_CONFIG_HOME
 * or ~/.config. The SDK reads the same file. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* The file's path, or NULL for a user with no home. The caller frees it. */
char *saved_login_path(void);
/* Gives an object with the strings "url" and "api_key", or NULL if there is no file. A file that others can
 * read or change is refused. */
MUST_USE bool saved_login_read(json_t **login, struct error *err);
/* Makes the file's folder, so that a login fails before it has a key to lose. */
MUST_USE bool saved_login_prepare(struct error *err);
MUST_USE bool saved_login_write(const char *url, const char *key, struct error *err);
