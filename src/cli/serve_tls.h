/* The server's certificates, and where it serves previews. */
#pragma once

#include "cli/command.h"
#include "preview/site.h"

struct serve_tls {
    struct tls_server api; /* Its context is NULL if the API is plain HTTP. */
    struct site_settings previews;
    const char *preview_address; /* NULL for a port on 127.0.0.1, opened when it is first needed */
    bool customised;             /* Some option was given. */
};

extern const struct cli_option serve_tls_options[];

/* Reads the options and the files that they name. `tls` must be cleared even if this fails. */
MUST_USE bool serve_tls_read(const struct cli_call *call, struct serve_tls *tls, struct error *err);
/* Opens the previews' port if the options name one, and adds a line to the greeting. */
MUST_USE bool serve_tls_listen(struct serve_tls *tls, struct buffer *greeting, struct error *err);
void serve_tls_clear(struct serve_tls *tls);
