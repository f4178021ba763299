/* A head that a proxy is about to write. It is always written afresh from its parts, so the next hop cannot
 * read it differently. Names are compared whatever their case. */
#pragma once

#include "http/parser.h"

/* The draft owns all its strings. They may be freed and replaced in place. */
struct http_draft_field {
    char *name;
    char *value;
};

struct http_draft {
    const char *method; /* These two for a request; the method is not owned. */
    char *target;
    int status; /* These two for a response. */
    char *reason;
    size_t count;
    struct http_draft_field *fields;
};

#define AUTO_DRAFT __attribute__((cleanup(http_draft_clear))) struct http_draft

/* A copy without the fields that concern one connection only (RFC 9110, section 7.6.1), or frame the body. */
struct http_draft http_draft_of(const struct http_head *head);
void http_draft_clear(struct http_draft *draft);

/* The first value, or NULL. */
const char *http_draft_get(const struct http_draft *draft, const char *name);
void http_draft_add(struct http_draft *draft, const char *name, const char *value);
/* Replaces every field of that name. */
void http_draft_set(struct http_draft *draft, const char *name, const char *value);
void http_draft_remove(struct http_draft *draft, const char *name);
/* Later fields move down by one. */
void http_draft_remove_at(struct http_draft *draft, size_t index);

/* Appends the first line, the fields and the empty line. Fails if a part holds a character that would break
 * its line. */
MUST_USE bool http_draft_put(struct buffer *out, const struct http_draft *draft, struct error *err);

/* Whether any field of that name has `word` in its list, which has commas between. */
bool http_head_lists(const struct http_head *head, const char *name, const char *word);
