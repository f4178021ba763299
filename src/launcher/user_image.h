/* The images that users make: user-images/<id>/rootfs. Unlike `images`, that folder belongs to this state
 * folder alone. The server's database says which of them are whole, and has the others removed. Whoever
 * unpacks, uses or removes one holds a lock on its rootfs. */
#pragma once

#include "wire/launch.h"

/* The caller frees it. */
char *user_image_folder(uint64_t id);
/* Serves a LAUNCH_UNPACK_IMAGE, and gives the size of the files. After a failure nothing of it is left. */
MUST_USE bool user_image_unpack(const struct launch_request *request, int archive, uint64_t *bytes,
                                struct error *err);
MUST_USE bool user_image_remove(const struct launch_request *request, struct error *err);
