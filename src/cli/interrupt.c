#include "cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

static atomic_int noted;
static int wake = -1;

void interrupt_note(int number)
{
    int saved = errno;
    noted = number;
    eventfd_write(wake, 1);
    errno = saved;
}

int interrupt_catch(struct error *err)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    if (wake >= 0)
        return wake;
    wake = eventfd(0, EFD_CLOEXEC);
    if (wake < 0) {
        error_fill_errno(err, "making an eventfd");
        return -1;
    }

    /* Without SA_RESTART, so that a write to a stalled pipe returns. */
    struct sigaction action = {.sa_handler = interrupt_note, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    return wake;
}

bool interrupt_check(struct error *err)
{
    return !noted || error_set(err, ERROR_DISCONNECTED, "Interrupted");
}

void interrupt_finish(void)
{
    if (noted) {
        signal(noted, SIG_DFL);
        raise(noted);
    }
}
