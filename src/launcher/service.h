/* The launcher's whole interface: one socket, and one table of requests. */
#pragma once

#include "base/error.h"

MUST_USE bool service_listen(struct error *err);
/* Answers servers until SIGTERM, or until there is no server and no job. Then removes the socket. */
void service_run(void);
