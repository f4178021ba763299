/* Serves REQUEST_ARCHIVE, so that an image needs no tar of its own to be built on. The format is pax, as
 * POSIX describes it. */
#pragma once

#include "guest/file_call.h"

MUST_USE bool archive_send(const struct file_call *call, struct failure *failure);
