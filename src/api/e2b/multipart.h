/* Reads multipart/form-data (RFC 7578) from a source, part by part, in constant memory. */
#pragma once

#include "sandbox/request.h"

#define MULTIPART_MAX_HEAD (16 * KIB)

struct multipart {
    struct buffer name, filename; /* of the present part; empty if it has none */

    struct source source;
    struct buffer delimiter, pending;
    size_t given; /* how much of `pending` the last piece was */
    bool in_part;
};

#define AUTO_MULTIPART __attribute__((cleanup(multipart_clear))) struct multipart

/* `form` starts as zero. */
MUST_USE bool multipart_begin(struct multipart *form, const char *content_type, struct source source,
                              struct error *err);
/* Passes over what is left of the present part. `found` is false after the last. */
MUST_USE bool multipart_next(struct multipart *form, bool *found, struct error *err);
/* The present part's content. It fails, and does not end, if the body is cut short. */
struct source multipart_content(struct multipart *form);
void multipart_clear(struct multipart *form);
