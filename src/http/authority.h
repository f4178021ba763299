/* A certificate authority that makes server certificates on demand. Any thread may use it. */
#pragma once

#include "http/tls.h"

struct authority;

/* Reads the authority that is kept at `path`. If there is none, or it is about to expire, makes one and keeps
 * it there, for this user's eyes only; with NULL it is kept nowhere. `title` is what people see as its name.
 * A new one with a `domain` can vouch only for that name, those below it, and loopback addresses. */
struct authority *authority_open(const char *path, const char *title, const char *domain, struct error *err);
void authority_free(struct authority *authority);
DEFINE_AUTO(authority, authority_free)

/* Its certificate in PEM form, which is public. It lives as long as the authority. */
const char *authority_certificate(const struct authority *authority);
/* A reference to an identity for a DNS name or an IP address; other text is refused. It is valid from a day
 * ago, for clients whose clocks lag. The same name gets the same certificate for some days. */
struct tls_identity *authority_issue(struct authority *authority, const char *name, struct error *err);
