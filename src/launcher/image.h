/* Images: images/<id>/rootfs, with a link from each stock image's name to its id. Several state folders may
 * share one `images`. An image holds set-user-id programs, so only root can enter its folder. */
#pragma once

#include "launcher/process.h"
#include "wire/launch.h"

MUST_USE bool image_prepare(struct error *err);
/* Removes what interrupted builds left. */
void image_sweep(void);
/* The caller frees it. */
char *image_root_path(uint64_t id);
MUST_USE bool image_find(enum stock_image image, uint64_t *id, struct error *err);
/* Waits for any other build of the image, and then builds it if it is still missing. */
MUST_USE bool image_build(enum stock_image image, process_listener *listener, void *context, uint64_t *id,
                          struct error *err);
