/* What other routes share with those of sandboxes. */
#pragma once

#include "api/call.h"

/* A new reference. */
json_t *api_describe_sandbox(struct sandbox *sandbox);
