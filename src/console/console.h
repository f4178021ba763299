/* The web console's files, which are compiled in from console/. They are the same for everyone and hold no
 * data, so they need no key. */
#pragma once

#include "http/server.h"

#define CONSOLE_PATH "/console/"

/* Answers requests for the console, and leaves all others to `rest`, which must outlive the result. */
struct http_handler console_handler(struct http_handler *rest);
