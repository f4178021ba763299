/* The keeper's /proc shows the keeper, the container and, during a restore, CRIU, which holds nothing that is
 * looked for here. */
#include "launcher/container/survey.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "launcher/folder.h"
#include "wire/outbound.h"

#define MAX_TARGET 256

/* The next name in the folder that is a number and leads, by `suffix`, to a link; or -1. */
static int next_link(DIR *folder, const char *suffix, char target[MAX_TARGET])
{
    uint64_t number;
    int fd = folder ? dirfd(folder) : -1;
    for (const char *name; fd >= 0 && (name = folder_next(folder));) {
        AUTO_FREE char *path = memory_format("%s%s", name, suffix);
        memset(target, 0, MAX_TARGET);
        if (text_parse_number(name, 10, INT32_MAX, &number)
            && readlinkat(fd, path, target, MAX_TARGET - 1) > 0)
            return (int)number;
    }
    return -1;
}

bool survey_check(struct error *err)
{
    AUTO_DIR processes = opendir("/proc");
    for (char program[MAX_TARGET]; next_link(processes, "/exe", program) >= 0;) {
        if (!text_starts_with(program, "/memfd:"))
            continue;
        AUTO_BUFFER name = {0};
        text_put_printable(&name, bytes_of_text(program));
        return error_set(err, ERROR_CANNOT_SAVE, "CRIU cannot restore a program that was run from memory: %s",
                         buffer_text(&name));
    }
    return true;
}

uint64_t survey_memory_bytes(void)
{
    static const char *const keys[] = {"RssAnon:", "VmSwap:"};
    uint64_t total = 0;
    AUTO_DIR processes = opendir("/proc");
    char program[MAX_TARGET];
    for (int pid; (pid = next_link(processes, "/exe", program)) >= 0;) {
        struct error ignored;
        AUTO_BUFFER status = {0};
        AUTO_FREE char *path = memory_format("/proc/%d/status", pid);
        /* It lists the process's groups, of which there can be 65,536. */
        if (pid == getpid() || !io_read_file(AT_FDCWD, path, MIB, &status, &ignored))
            continue;
        uint64_t kib;
        for (size_t i = 0; i < COUNT(keys); i++)
            total += text_find_number(buffer_text(&status), keys[i], &kib) ? kib * KIB : 0;
    }
    return total;
}

static int socket_option(int socket, int level, int name)
{
    int value = 0;
    return getsockopt(socket, level, name, &value, &(socklen_t){sizeof(value)}) == 0 ? value : 0;
}

/* Fails with errno. */
static bool for_each_tcp_socket(bool (*visit)(int socket))
{
    char target[MAX_TARGET];
    AUTO_DIR processes = opendir("/proc");
    for (int pid; (pid = next_link(processes, "/exe", target)) >= 0;) {
        AUTO_FD process = pidfd_open(pid, 0);
        AUTO_FREE char *path = memory_format("/proc/%d/fd", pid);
        AUTO_DIR descriptors = process < 0 ? NULL : opendir(path);
        for (int number; (number = next_link(descriptors, "", target)) >= 0;) {
            if (!text_starts_with(target, "socket:"))
                continue;
            AUTO_FD socket = pidfd_getfd(process, number, 0);
            if (socket < 0 ? errno != EBADF && errno != ESRCH
                           : socket_option(socket, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP && !visit(socket))
                return false;
        }
    }
    return true;
}

static bool end_repair(int socket)
{
    return !socket_option(socket, IPPROTO_TCP, TCP_REPAIR)
           || setsockopt(socket, IPPROTO_TCP, TCP_REPAIR, &(int){0}, sizeof(int)) == 0;
}

void survey_mend_connections(void)
{
    if (!for_each_tcp_socket(end_repair))
        log_info("could not give a sandbox its connections back: %m");
}

static bool leads_outside(int socket)
{
    struct sockaddr_in6 peer = {0};
    if (getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) < 0)
        return false;
    if (peer.sin6_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&peer.sin6_addr))
        return !IN6_IS_ADDR_LOOPBACK(&peer.sin6_addr);
    struct sockaddr_in four;
    memcpy(&four, &peer, sizeof(four));
    uint32_t address =
        ntohl(peer.sin6_family == AF_INET6 ? peer.sin6_addr.s6_addr32[3] : four.sin_addr.s_addr);
    return address >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET && address != OUTBOUND_OWN_ADDRESS;
}

/* connect(2): AF_UNSPEC dissolves a connection. Its user then gets ECONNRESET. */
static bool cut_if_outside(int socket)
{
    return !leads_outside(socket)
           || connect(socket, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)) == 0;
}

bool survey_cut_connections(struct error *err)
{
    return for_each_tcp_socket(cut_if_outside) || error_errno(err, "resetting the sandbox's connections");
}
