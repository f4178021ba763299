/* Two filters, of which the kernel obeys the stricter.
 *
 * The first allows what ordinary programs need. Anything else fails with ENOSYS, as on a kernel built without
 * it, so programs fall back by themselves: from clone3, whose flags a filter cannot read, and from io_uring.
 *
 * The second takes a few requests out of calls that are allowed, and gives refusals the error that programs
 * expect of a lack of privilege. Calls of another architecture, which have other numbers, kill the process.
 */
#include "launcher/container/filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/memory.h"

#define NAMESPACES \
    (CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUSER \
     | CLONE_NEWUTS)

#define IS(argument, value) {argument, SCMP_CMP_EQ, value, 0}
#define ABOVE(argument, value) {argument, SCMP_CMP_GT, value, 0}
#define MASKED(argument, mask, value) {argument, SCMP_CMP_MASKED_EQ, mask, value}
/* The kernel ignores the upper half of an int, so a rule that refuses must ignore it too. */
#define IS_INT(argument, value) MASKED(argument, UINT32_MAX, value)
#define SOCKET(family, type, protocol) {IS(0, family), MASKED(1, 0xf, type), IS(2, protocol)}

struct rule {
    const char *calls;                 /* Names that this architecture lacks are passed over. */
    struct scmp_arg_cmp conditions[3]; /* All must hold. */
    unsigned refusal;                  /* An errno, or 0 to allow. */
};

static const struct rule allowed[] = {
    /* Files */
    {"access chdir chmod chown chroot close close_range copy_file_range creat dup dup2 dup3 faccessat "
     "faccessat2 "
     "fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl fdatasync flock fstat "
     "fstatfs "
     "fsync ftruncate futimesat getcwd getdents getdents64 ioctl lchown link linkat lseek lstat mkdir "
     "mkdirat "
     "mknod mknodat newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev "
     "pwritev2 "
     "read readahead readlink readlinkat readv rename renameat renameat2 rmdir sendfile splice stat statfs "
     "statx "
     "symlink symlinkat sync sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat "
     "utimes "
     "write writev"},
    {"fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr lremovexattr "
     "lsetxattr "
     "removexattr setxattr"},
    /* Waiting */
    {"epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 futex "
     "futex_waitv "
     "inotify_add_watch inotify_init inotify_init1 inotify_rm_watch poll ppoll pselect6 select"},
    /* Memory */
    {"brk madvise map_shadow_stack membarrier memfd_create mincore mlock mlock2 mlockall mmap mprotect "
     "mremap "
     "mseal msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect"},
    /* Processes. Debuggers reach only the sandbox's own, and the filter runs after a tracer has had its say.
     */
    {"arch_prctl execve execveat exit exit_group fork get_robust_list getcpu getpgid getpgrp getpid getppid "
     "getpriority getrandom getrlimit getrusage getsid gettid ioprio_get ioprio_set pidfd_open prctl "
     "prlimit64 "
     "process_vm_readv process_vm_writev ptrace restart_syscall rseq sched_get_priority_max "
     "sched_get_priority_min sched_getaffinity sched_getattr sched_getparam sched_getscheduler "
     "sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam sched_setscheduler sched_yield "
     "set_robust_list set_tid_address setpgid setpriority setrlimit setsid sysinfo uname vfork wait4 waitid"},
    {"clone", {MASKED(0, NAMESPACES, 0)}},
    {"unshare", {MASKED(0, NAMESPACES | CLONE_NEWTIME, 0)}},
    {"personality", {MASKED(0, UINT32_MAX & ~(uint32_t)(ADDR_NO_RANDOMIZE | UNAME26 | PER_LINUX32), 0)}},
    {"personality", {IS_INT(0, UINT32_MAX)}},
    /* Identity, and confining oneself further */
    {"capget capset getegid geteuid getgid getgroups getresgid getresuid getuid landlock_add_rule "
     "landlock_create_ruleset landlock_restrict_self seccomp setfsgid setfsuid setgid setgroups setregid "
     "setresgid setresuid setreuid setuid"},
    /* Signals and time */
    {"kill pause pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn "
     "rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 tgkill tkill"},
    {"alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday nanosleep setitimer time "
     "timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime "
     "timerfd_settime times"},
    /* Queues, semaphores and shared memory */
    {"mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd "
     "semctl "
     "semget semop semtimedop shmat shmctl shmdt shmget"},
    /* Sockets: unix, TCP, UDP, ping, and the list of interfaces. Naming any other kind can load a module. */
    {"accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg "
     "sendmmsg "
     "sendmsg sendto setsockopt shutdown"},
    {"socket socketpair", {IS(0, AF_UNIX)}},
    {"socket", SOCKET(AF_INET, SOCK_STREAM, 0)},
    {"socket", SOCKET(AF_INET, SOCK_STREAM, IPPROTO_TCP)},
    {"socket", SOCKET(AF_INET, SOCK_DGRAM, 0)},
    {"socket", SOCKET(AF_INET, SOCK_DGRAM, IPPROTO_UDP)},
    {"socket", SOCKET(AF_INET, SOCK_DGRAM, IPPROTO_ICMP)},
    {"socket", SOCKET(AF_INET6, SOCK_STREAM, 0)},
    {"socket", SOCKET(AF_INET6, SOCK_STREAM, IPPROTO_TCP)},
    {"socket", SOCKET(AF_INET6, SOCK_DGRAM, 0)},
    {"socket", SOCKET(AF_INET6, SOCK_DGRAM, IPPROTO_UDP)},
    {"socket", SOCKET(AF_INET6, SOCK_DGRAM, IPPROTO_ICMPV6)},
    {"socket", {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}},
};

static const struct rule refused[] = {
    /* Line disciplines and TCP's upper layers, such as kernel TLS, are large and seldom needed. */
    {"ioctl", {IS_INT(1, TIOCSETD)}, EPERM},
    {"ioctl", {IS_INT(1, TIOCSTI)}, EPERM},
    {"setsockopt", {IS_INT(1, IPPROTO_TCP), IS_INT(2, TCP_ULP)}, ENOENT},

    /* The first filter already stops the rest. sudo, for one, goes on without auditing only after these. */
    {"socket", {IS(0, AF_NETLINK), ABOVE(2, NETLINK_ROUTE)}, EPROTONOSUPPORT},
    {"socket", {ABOVE(0, AF_NETLINK)}, EAFNOSUPPORT},
    {"clone unshare", {MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER)}, EPERM},
    {"clone unshare", {MASKED(0, CLONE_NEWNS, CLONE_NEWNS)}, EPERM},
    {"clone unshare", {MASKED(0, CLONE_NEWNET, CLONE_NEWNET)}, EPERM},
    {"clone unshare", {MASKED(0, CLONE_NEWPID, CLONE_NEWPID)}, EPERM},
    {"acct bpf clock_settime delete_module finit_module init_module mount perf_event_open pivot_root reboot "
     "setdomainname sethostname setns settimeofday swapoff swapon syslog umount2",
     .refusal = EPERM},
};

/* In the order of loading. Where both refuse, the later one's error is given. */
static struct filter {
    const struct rule *rules;
    size_t rule_count;
    uint32_t otherwise;
    struct buffer program;
} filters[] = {
    {allowed, COUNT(allowed), SCMP_ACT_ERRNO(ENOSYS)},
    {refused, COUNT(refused), SCMP_ACT_ALLOW},
};

/* These give libseccomp's result: 0 or a negative errno. */
static int add_rule(scmp_filter_ctx context, const struct rule *rule)
{
    unsigned count = 0;
    while (count < COUNT(rule->conditions) && rule->conditions[count].op != 0)
        count++;
    uint32_t action = rule->refusal ? SCMP_ACT_ERRNO(rule->refusal) : SCMP_ACT_ALLOW;
    AUTO_FREE char *calls = memory_format("%s", rule->calls);
    int result = 0;
    for (char *rest = calls, *name; result == 0 && (name = strsep(&rest, " "));) {
        int number = seccomp_syscall_resolve_name(name);
        if (number >= 0)
            result = seccomp_rule_add_array(context, action, number, count, rule->conditions);
    }
    return result;
}

static int export_filter(const struct filter *filter, int fd)
{
    const uint32_t binary_search = 2;
    scmp_filter_ctx context = seccomp_init(filter->otherwise);
    if (!context)
        return -ENOMEM;
    int result = seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (result == 0)
        result = seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, binary_search);
    for (size_t i = 0; result == 0 && i < filter->rule_count; i++)
        result = add_rule(context, &filter->rules[i]);
    if (result == 0)
        result = seccomp_export_bpf(context, fd);
    seccomp_release(context);
    return result;
}

bool filter_compile(struct error *err)
{
    for (size_t i = 0; i < COUNT(filters); i++) {
        AUTO_FD fd = memfd_create("filter", MFD_CLOEXEC);
        if (fd < 0)
            return error_errno(err, "making a file in memory");
        errno = -export_filter(&filters[i], fd);
        if (errno != 0 || lseek(fd, 0, SEEK_SET) < 0
            || io_read_into(fd, &filters[i].program, BPF_MAXINSNS * sizeof(struct sock_filter)) <= 0)
            return error_errno(err, "compiling the system call filter");
    }
    return true;
}

bool filter_load(struct error *err)
{
    for (size_t i = 0; i < COUNT(filters); i++) {
        struct sock_fprog program = {
            .len = (unsigned short)(filters[i].program.length / sizeof(struct sock_filter)),
            .filter = (void *)filters[i].program.data,
        };
        if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0)
            return error_errno(err, "loading the system call filter");
    }
    return true;
}
