/* A preview's token, and where a request carries it. These do no I/O. */
#pragma once

#include "http/draft.h"

#define TOKEN_PARAMETER "sandpen_token"
#define TOKEN_HEADER "Sandpen-Token"
/* Browsers let no other host set a cookie with this prefix. */
#define TOKEN_COOKIE "__Host-sandpen-token"

/* "spv_" and 192 random bits in hex. */
struct token {
    char text[53];
};

enum token_carrier {
    TOKEN_ABSENT,
    TOKEN_IN_QUERY,
    TOKEN_IN_HEADER, /* its own, or Authorization */
    TOKEN_IN_COOKIE,
};

struct token token_new(void);
/* Finds it in the first of those places that has one. What is too long for a token is given as "". */
enum token_carrier token_find(const struct http_draft *request, struct token *token);
/* Removes every header, cookie and parameter that is named for a token, or holds something like a token or an
 * API key. Fails if the path holds one. */
MUST_USE bool token_scrub(struct http_draft *request, struct error *err);
