#include "guest/sealing.h"

#include <grp.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "guest/machine.h"
#include "guest/router.h"
#include "wire/frame.h"
#include "wire/turn.h"

#define NOBODY 65534
#define EMPTY "/sys"

void sealing_run(int program, struct error *err)
{
    /* The host sends nothing more until it has the answer, so no byte is left behind in the router. */
    error_fill(err, ERROR_INTERNAL, "the door closed");
    if (!router_run(DOOR_GUEST_INPUT_FD, DOOR_GUEST_OUTPUT_FD, machine_is_refreshed, err)
        || !machine_is_refreshed())
        return;
    if (mount("tmpfs", EMPTY, "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=555") == 0
        && chdir(EMPTY) == 0 && chroot(".") == 0 && setgroups(0, NULL) == 0 && setgid(NOBODY) == 0
        && setuid(NOBODY) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        fexecve(program, (char *const[]){(char *)"sandpen-agent", (char *)TURN_GREETED, NULL},
                (char *const[]){NULL});
    error_fill_errno(err, "running sandpen-agent");
}
