/* Reading how the host itself reaches the internet, so that sandboxes work where it does. */
#pragma once

#include "egress/settings.h"

/* A variable, in lower or upper case, from the environment or else /etc/environment, which sudo and service
 * managers do not pass on. The caller frees it. NULL if it is not set. */
char *host_variable(const char *name);
/* Fills in the variables, amendments and lists that lead to the host's package mirrors. */
MUST_USE bool host_read_mirrors(struct config *config, struct egress_settings *settings, struct error *err);
/* Appends the certificates, and never a key that shares a file with one. */
MUST_USE bool host_read_authorities(struct config *config, struct buffer *out, struct error *err);

/* The parts of those that do no I/O. The caller frees each result, which is NULL if there is none. */

/* The last `key = value` in the text of a pip.conf, .npmrc or the like. */
char *host_find_setting(const char *text, const char *key);
/* The address of the archive that has a suite ending in `ending`, in either format of apt's sources. */
char *host_find_archive(const char *text, const char *ending);
/* An HTTP or HTTPS address without its user, password and query. Sets `host` to where it leads. */
char *host_clean_url(const char *url, struct target *host);
/* For an address from host_clean_url. */
bool host_path_may_hold_token(const char *url);
