/* Writes a hostile tree into a local folder, and nowhere else. */
#pragma once

#include "cli/tally.h"

struct download_place {
    const char *folder; /* chosen by the user, so links in it are followed; made if it is missing */
    const char *name;   /* of the tree's root in that folder; NULL merges a root folder into it */
    uint64_t max_bytes;
    uint64_t max_entries;
};

struct download;

/* The strings and `tally` must outlive it. Nothing is written before the first entry comes. */
struct download *download_new(const struct download_place *place, struct tally *tally);
/* Tidies up, whether or not the tree was whole: no part of a file stays, and no link that leads outside. */
void download_free(struct download *download);
DEFINE_AUTO(download, download_free)

/* A client_request's sink, for a struct download. */
bool download_write(void *context, struct bytes piece, struct error *err);
/* Fails unless the whole tree has come. */
MUST_USE bool download_finish(struct download *download, struct error *err);
