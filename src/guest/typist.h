/* The end of a terminal's input. A terminal cannot be half closed: it has only an end-of-file character,
 * which ends one read, and turns into a NUL if the mode changes while it waits. So the typist keeps an eye on
 * the terminal, and types one whenever somebody may be reading. */
#pragma once

#include "base/auto.h"

struct typist {
    int64_t due_at; /* CLOCK_NEVER unless it has been started */

    /* Private. */
    int keyboard;
    int probe;
    bool offered;
    int64_t offer_at;
};

struct typist typist_idle(void);
/* Takes over `keyboard`, which is a terminal's master. */
void typist_start(struct typist *typist, int keyboard);
/* Does what is due, without waiting. */
void typist_advance(struct typist *typist);
void typist_stop(struct typist *typist);
