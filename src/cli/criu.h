/* What `sandpen doctor` does about CRIU. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

MUST_USE bool criu_judge(struct buffer *found, struct error *err);
/* Has the server fetch it, and starts a server if need be. */
MUST_USE bool criu_fetch(struct error *err);
