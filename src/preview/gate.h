/* The handler of the previews' port: it lets in those who have a token, and no one else. */
#pragma once

#include "preview/preview.h"

struct http_handler gate_handler(struct previews *all);
