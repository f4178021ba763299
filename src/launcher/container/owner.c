/* sandpen-criu.so, which is loaded into CRIU.
 *
 * What a user namespace uses of inotify, queued signals, message queues and locked memory also counts against
 * its maker, and CRIU works only as root. So for the one call that makes the namespace, this turns CRIU into
 * the user that SANDPEN_OWNER names. The keeper checks the result.
 *
 * It does the same while CRIU reads a process's limits. Where root lacks CAP_SYS_RESOURCE, only that user
 * can. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/sched.h>
#include <linux/securebits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static long (*real_syscall)(long number, ...);
static uid_t owner;

__attribute__((constructor)) static void set_up(void)
{
    real_syscall = dlsym(RTLD_NEXT, "syscall");
    owner = (uid_t)strtoul(getenv("SANDPEN_OWNER") ?: "0", NULL, 10);
    /* Not for the programs that CRIU runs. */
    unsetenv("LD_PRELOAD");
}

static void act_as(uid_t id)
{
    int saved = errno;
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 || real_syscall(SYS_setresuid, id, id, 0) < 0
        || (id == 0 && prctl(PR_SET_SECUREBITS, 0) < 0))
        abort();
    errno = saved;
}

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);

    /* Another library's constructor may come first. */
    if (!real_syscall)
        real_syscall = dlsym(RTLD_NEXT, "syscall");
    bool cloning =
        number == SYS_clone3 && words[0] && (((struct clone_args *)words[0])->flags & CLONE_NEWUSER);
    bool owning = cloning || number == SYS_prlimit64;
    if (owning)
        act_as(owner);
    long result = real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (owning && !(cloning && result == 0))
        act_as(0);
    /* A change of user takes a process's own /proc files from it. */
    if (cloning && result == 0)
        prctl(PR_SET_DUMPABLE, 1);
    return result;
}

/* To check that a sandbox's namespaces belong together, CRIU becomes its root, joins its user namespace and
 * then opens the others. A restored process that is not dumpable can be opened only from outside, so the
 * joining is left out. The launcher made those namespaces, and the sandbox can make none. */
int setns(int fd, int type) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    return type == CLONE_NEWUSER && getuid() == owner ? 0 : (int)syscall(SYS_setns, fd, type);
}
