/* Passing bytes both ways between two connections, unchanged. */
#pragma once

#include "http/connection.h"

struct http_relay {
    struct http_connection *sides[2];
    int cancel;      /* The relay ends when this can be read. -1 for none. */
    int64_t idle_ms; /* It ends when nothing has moved for this long. May be CLOCK_NEVER. */
    /* How many bytes from each side have been passed on. Other threads may read these meanwhile. */
    _Atomic uint64_t passed[2];
};

/* Starts with what each side's `input` holds. When one side ends its sending, the other's is ended, and the
 * opposite direction goes on. True once both have ended. It fails with ERROR_DISCONNECTED or ERROR_TIMEOUT,
 * and has then marked both sides with http_connection_abort. */
MUST_USE bool http_relay_run(struct http_relay *relay, struct error *err);
