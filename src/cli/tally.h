/* What a copy has done so far. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "cli/progress.h"

#define TALLY_MAX_NAMED 100

/* Zero is an empty one. */
struct tally {
    struct progress progress; /* which counts the bytes */
    uint64_t entries;
    uint64_t skipped;
    json_t *named; /* the paths of the first that were skipped */
};

void tally_free(struct tally *tally);
/* Counts something that is left out, and says so. */
void tally_skip(struct tally *tally, const char *path, const char *why);
/* {entries, bytes, skipped, skipped_count}. The caller releases it. */
json_t *tally_json(const struct tally *tally);
