/* What a keeper leaves in the state folder when its sandbox ends with no server to tell, so that the next
 * server can finish its meter. The launcher writes and removes these, and the server only reads them. */
#pragma once

#include "base/error.h"

#define EPITAPH_FOLDER "ended"

struct epitaph {
    uint64_t ended_at; /* clock_wall */
    uint64_t cpu_ms;
};

/* Makes the folder, and removes what is a year old. */
MUST_USE bool epitaph_prepare(struct error *err);
MUST_USE bool epitaph_write(uint64_t sandbox, struct epitaph epitaph, struct error *err);
/* False if there is none. It may be that of an earlier run of the same sandbox. */
MUST_USE bool epitaph_read(uint64_t sandbox, struct epitaph *epitaph);
