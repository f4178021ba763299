/* Reading a JSON object or a query into variables, by a table. What is absent or null leaves its variable as
 * it was. Strings and JSON values are borrowed from the object. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

enum field_type {
    FIELD_TEXT,    /* const char *, with no NUL */
    FIELD_BYTES,   /* struct bytes: a string that may hold NULs */
    FIELD_FLAG,    /* bool */
    FIELD_NUMBER,  /* uint64_t, from `min` to `max` */
    FIELD_SECONDS, /* int64_t, in milliseconds; `min` and `max` are seconds, and fractions are allowed */
    FIELD_OBJECT,  /* json_t * */
    FIELD_LIST,    /* json_t * */
    FIELD_ANY,     /* json_t * */
};

struct field {
    const char *name;
    enum field_type type;
    void *target;
    uint64_t min;
    uint64_t max; /* 0 for no limit of the table's own */
};

/* A table, for the two functions below. */
#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {NULL}})

/* A field that is not in the table is refused, so that a misspelt limit is never ignored. */
MUST_USE bool field_read_object(json_t *object, const struct field *fields, struct error *err);
/* `query` is from field_parse_query. Only a FIELD_LIST may be given more than once. */
MUST_USE bool field_read_query(json_t *query, const struct field *fields, struct error *err);

/* An object with a list of values for each name. The values need not be UTF-8, as a path need not. A name
 * that is not in `allowed`, a list with spaces between, is refused. */
json_t *field_parse_query(const char *query, const char *allowed, struct error *err);
/* An object. An empty body counts as {}. */
json_t *field_parse_body(struct bytes body, struct error *err);
