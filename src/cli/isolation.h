/* What `doctor` says about the kind of isolation. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

/* `server` is the answer to GET /v1/server. With NULL, it says what a server on this machine would choose. It
 * fails, with the reason and the fix, unless sandboxes get a microVM under KVM. */
MUST_USE bool isolation_judge(const json_t *server, struct buffer *found, struct error *err);
