/* The keeper's /proc shows the keeper, the container and, during a restore, CRIU, which holds nothing that is
 * looked for here. */
#include "launcher/container/survey.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "base/text.h"
#include "launcher/folder.h"
#include "wire/outbound.h"

/* Calls `visit` for each process in /proc with its program or, given a process as `parent`, for each of its
 * descriptors with what that leads to. */
static bool for_each_number(const char *path,
                            bool (*visit)(int number, const char *link, int parent, struct error *err),
                            int parent, struct error *err)
{
    AUTO_DIR folder = opendir(path);
    for (const char *name; (name = folder_next(folder));) {
        uint64_t number;
        char link[256] = "";
        AUTO_FREE char *leaf = memory_format("%s%s", name, parent < 0 ? "/exe" : "");
        if (text_parse_number(name, 10, INT32_MAX, &number)
            && readlinkat(dirfd(folder), leaf, link, sizeof(link) - 1) > 0
            && !visit((int)number, link, parent, err))
            return false;
    }
    return true;
}

static bool check_program(int pid, const char *program, int parent, struct error *err)
{
    (void)pid, (void)parent;
    if (!text_starts_with(program, "/memfd:"))
        return true;
    AUTO_BUFFER name = {0};
    text_put_printable(&name, bytes_of_text(program));
    return error_set(err, ERROR_CANNOT_SAVE, "CRIU cannot restore a program that was run from memory: %s",
                     buffer_text(&name));
}

bool survey_check(struct error *err)
{
    return for_each_number("/proc", check_program, -1, err);
}

static bool leads_outside(int socket)
{
    struct sockaddr_in6 peer = {0};
    int protocol = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(protocol)}) < 0
        || protocol != IPPROTO_TCP
        || getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) < 0)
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
static bool cut_connection(int number, const char *link, int process, struct error *err)
{
    if (!text_starts_with(link, "socket:"))
        return true;
    AUTO_FD socket = pidfd_getfd(process, number, 0);
    return (socket >= 0
            && (!leads_outside(socket)
                || connect(socket, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)) == 0))
           || errno == EBADF || errno == ESRCH || error_errno(err, "resetting the sandbox's connections");
}

static bool cut_connections(int pid, const char *program, int parent, struct error *err)
{
    (void)program, (void)parent;
    AUTO_FD process = pidfd_open(pid, 0);
    AUTO_FREE char *descriptors = memory_format("/proc/%d/fd", pid);
    return process < 0 || for_each_number(descriptors, cut_connection, process, err);
}

bool survey_cut_connections(struct error *err)
{
    return for_each_number("/proc", cut_connections, -1, err);
}
