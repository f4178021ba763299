/* What the operator has set for egress, and what is taken over from the host's own settings. */
#pragma once

#include "base/config.h"
#include "egress/rules.h"

struct proxy {
    struct target at;  /* Its port is 0 if there is none. */
    char *credentials; /* for Basic authentication, in base64; or NULL */
};

struct egress_settings {
    struct policy policy;
    uint64_t max_connections; /* of one sandbox */
    json_t *lists;            /* the hosts of each @LIST */

    struct proxy proxies[2]; /* for port 80, and for the rest */
    struct patterns no_proxy;
    struct patterns by_name; /* the names that a proxy may resolve */

    /* What sandboxes are given. None of it holds a credential. */
    json_t *variables;
    struct buffer amendments;  /* as wire/message.h has them */
    struct buffer authorities; /* in PEM form: those that the host trusts beyond the public ones */
};

#define AUTO_EGRESS_SETTINGS __attribute__((cleanup(egress_settings_clear))) struct egress_settings

/* It reads files that may be root's alone. `settings` starts as zero, and must be cleared even on failure. */
MUST_USE bool egress_settings_load(struct config *config, struct egress_settings *settings,
                                   struct error *err);
void egress_settings_clear(struct egress_settings *settings);
