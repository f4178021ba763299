#include "cli/serve_tls.h"

#include <fcntl.h>
#include <openssl/x509.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/serve_home.h"

#define MAX_FILE MIB

const struct cli_option serve_tls_options[] = {
    {"tls-cert", CLI_TEXT, "FILE", "Serve the API over TLS, with this certificate and its chain (PEM)"},
    {"tls-key", CLI_TEXT, "FILE", "That certificate's key (default: in the same file)"},
    {"preview-addr", CLI_TEXT, "HOST:PORT", "Serve previews here (default: a free port on 127.0.0.1)"},
    {"preview-domain", CLI_TEXT, "DOMAIN[:PORT]",
     "Name previews below this (default: " SITE_LOCAL_DOMAIN ")"},
    {"preview-cert", CLI_TEXT, "FILE", "A certificate for *.DOMAIN, and its chain (PEM)"},
    {"preview-key", CLI_TEXT, "FILE", "That certificate's key (default: in the same file)"},
    {0},
};

/* Leaves `identity` NULL if neither option is given. */
static bool read_identity(const struct cli_call *call, const char *certificate_option, const char *key_option,
                          struct tls_identity **identity, struct error *err)
{
    const char *path = cli_text(call, certificate_option), *key_path = cli_text(call, key_option);
    if (!path)
        return !key_path
               || error_set(err, ERROR_INVALID_REQUEST, "--%s needs --%s", key_option, certificate_option);

    AUTO_BUFFER certificates = {0};
    AUTO_BUFFER key = {0};
    if (io_read_file(AT_FDCWD, path, MAX_FILE, &certificates, err)
        && io_read_file(AT_FDCWD, key_path ?: path, MAX_FILE, &key, err))
        *identity = tls_identity_parse(buffer_bytes(&certificates), buffer_bytes(&key), err);
    if (!*identity)
        return error_wrap(err, "--%s and --%s", certificate_option, key_option);
    /* The unix socket still works, and the sandboxes still need a server. */
    if (X509_cmp_current_time(X509_get0_notAfter(tls_identity_certificate(*identity))) < 0)
        output_notice("The certificate in %s has expired, so clients will refuse it.", path);
    return true;
}

static struct tls_identity *choose_only(const char *name, void *identity, struct error *err)
{
    (void)name;
    (void)err;
    return tls_identity_hold(identity);
}

static bool check_previews(const struct serve_tls *tls, struct error *err)
{
    const struct site_settings *site = &tls->previews;
    AUTO_FREE char *example = memory_format("any-preview.%s", site->domain);
    bool local = text_equal(site->domain, SITE_LOCAL_DOMAIN);
    if (site->identity && !tls_identity_covers(site->identity, example)) {
        error_fill(err, ERROR_INVALID_REQUEST, "--preview-cert is not a certificate for *.%s", site->domain);
        return error_hint(err,
                          "Each preview has a name of its own, so give --preview-domain and a wildcard.");
    }
    if (!local && !site->identity)
        return error_set(err, ERROR_INVALID_REQUEST, "--preview-domain needs --preview-cert, for *.%s",
                         site->domain);
    if ((!local || site->public_port) && !tls->preview_address)
        return error_set(err, ERROR_INVALID_REQUEST,
                         "--preview-domain needs --preview-addr, such as 0.0.0.0:443");
    return true;
}

bool serve_tls_read(const struct cli_call *call, struct serve_tls *tls, struct error *err)
{
    *tls = (struct serve_tls){
        {choose_only}, {HOME_SERVER_FOLDER, .listener = -1}, cli_text(call, "preview-addr")};
    for (const struct cli_option *option = serve_tls_options; option->name; option++)
        tls->customised = tls->customised || cli_text(call, option->name);

    struct tls_identity *api = NULL;
    bool read = read_identity(call, "tls-cert", "tls-key", &api, err);
    tls->api.context = api;
    return read && read_identity(call, "preview-cert", "preview-key", &tls->previews.identity, err)
           && site_settings_take_domain(&tls->previews, cli_text(call, "preview-domain") ?: SITE_LOCAL_DOMAIN,
                                        err)
           && check_previews(tls, err);
}

bool serve_tls_listen(struct serve_tls *tls, struct buffer *greeting, struct error *err)
{
    if (!tls->preview_address)
        return true;
    AUTO_BUFFER bound = {0};
    tls->previews.listener = http_listen_tcp(tls->preview_address, &bound, err);
    buffer_put_format(greeting, "Previews of *.%s on %s\n", tls->previews.domain, buffer_text(&bound));
    return tls->previews.listener >= 0;
}

void serve_tls_clear(struct serve_tls *tls)
{
    tls_identity_release(TAKE(tls->api.context));
    site_settings_clear(&tls->previews);
}
