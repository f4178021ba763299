/* Reads a local file or folder as a tree, in constant memory. Only the root is followed if it is a link. */
#pragma once

#include "cli/tally.h"

struct upload;

/* `path` and `tally` must outlive it. */
struct upload *upload_open(const char *path, struct tally *tally, struct error *err);
void upload_free(struct upload *upload);
DEFINE_AUTO(upload, upload_free)

/* A client_request's source, for a struct upload. */
bool upload_read(void *context, struct bytes *piece, struct error *err);
