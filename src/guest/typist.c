#include "guest/typist.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/clock.h"
#include "base/io.h"
#include "guest/descendants.h"

#define LOOK_EVERY_MS 50
/* A program that waits in poll cannot be seen, so now and then the character is offered for a moment. */
#define OFFER_EVERY_MS 500
#define OFFER_FOR_MS 5
/* A program that is starting up may be about to change the mode, so an offer waits this long for calm. */
#define AWAIT_CALM_MS (4 * CLOCK_SECOND)

struct typist typist_idle(void)
{
    return (struct typist){.due_at = CLOCK_NEVER, .keyboard = -1, .probe = -1};
}

void typist_start(struct typist *typist, int keyboard)
{
    *typist = (struct typist){
        .due_at = clock_after(OFFER_FOR_MS),
        .keyboard = keyboard,
        .probe = ioctl(keyboard, TIOCGPTPEER, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
        .offer_at = clock_after(OFFER_EVERY_MS),
    };
}

/* A process that is blocked in read holds the terminal's lock, which even an empty read needs. */
static bool has_reader(const struct typist *typist)
{
    char none;
    return read(typist->probe, &none, 0) < 0 && errno == EAGAIN;
}

static void withdraw_offer(const struct typist *typist)
{
    /* If it is counted, it has completed a line, or the terminal is raw. Then it is ordinary input. */
    int count;
    char none;
    if (ioctl(typist->probe, FIONREAD, &count) == 0 && count == 0)
        (void)!read(typist->probe, &none, 1);
}

static bool is_offer_due(const struct typist *typist)
{
    int64_t overdue = clock_now() - typist->offer_at;
    return overdue >= AWAIT_CALM_MS || (overdue >= 0 && !descendants_are_busy());
}

void typist_advance(struct typist *typist)
{
    if (clock_now() < typist->due_at)
        return;
    bool has_input = io_wait(typist->probe, POLLIN, 0);
    if (has_input && typist->offered)
        withdraw_offer(typist);
    struct termios settings;
    typist->offered = !has_input && (has_reader(typist) || is_offer_due(typist))
                      && tcgetattr(typist->probe, &settings) == 0
                      && write(typist->keyboard, &settings.c_cc[VEOF], 1) == 1;
    if (typist->offered)
        typist->offer_at = clock_after(OFFER_EVERY_MS);
    typist->due_at = clock_after(typist->offered ? OFFER_FOR_MS : LOOK_EVERY_MS);
}

void typist_stop(struct typist *typist)
{
    fd_close(&typist->keyboard);
    fd_close(&typist->probe);
    typist->due_at = CLOCK_NEVER;
}
