#include "agent/confine.h"

#include <seccomp.h>
#include <sys/mman.h>

static const int calls[] = {
    SCMP_SYS(brk),     SCMP_SYS(clock_gettime), SCMP_SYS(exit_group),      SCMP_SYS(getrandom),
    SCMP_SYS(madvise), SCMP_SYS(mremap),        SCMP_SYS(munmap),          SCMP_SYS(poll),
    SCMP_SYS(ppoll),   SCMP_SYS(read),          SCMP_SYS(restart_syscall), SCMP_SYS(write),
};

/* So that no new code can be made. */
#define DATA_ONLY SCMP_A2(SCMP_CMP_EQ, PROT_READ | PROT_WRITE)

bool confine(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    bool built = filter && seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1, DATA_ONLY) == 0;
    for (size_t i = 0; built && i < COUNT(calls); i++)
        built = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0) == 0;
    bool loaded = built && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return loaded;
}
