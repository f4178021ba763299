/* A microVM's volumes, which its own kernel mounts. A container's are in place before sandpen-init starts. */
#pragma once

#include "guest/failure.h"

/* Serves REQUEST_MOUNT. */
MUST_USE bool volumes_mount(struct bytes payload, struct failure *failure);
/* Writes out the writable ones and holds them still, or lets them go on. Fails with errno. */
bool volumes_freeze(bool frozen);
/* As the sandbox ends: writes out all that the volumes are owed, and takes no more. */
void volumes_close(void);
