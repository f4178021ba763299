#include "launcher/microvm/qemu.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "launcher/microvm/arguments.h"
#include "launcher/microvm/cage.h"

#define START_PATIENCE_MS (60 * CLOCK_SECOND)
/* QEMU's heap and translated code, and room to cache the disks' files. */
#define OWN_MEMORY_MIB 256
/* Its pool for the disks has up to 64. */
#define OWN_THREADS 80
/* Below this address the firmware covers parts of the guest's memory. */
#define PLAIN_MEMORY "0x100000"

void qemu_raise_ceilings(struct launch_request *ceilings)
{
    size_t ram_mib = shape_ram_bytes(&(struct shape){ceilings->vcpu, ceilings->memory_mib}) / MIB;
    size_t page_tables_mib = ram_mib / 128;
    ceilings->memory_mib = (uint32_t)(ram_mib + page_tables_mib + OWN_MEMORY_MIB);
    ceilings->max_processes = ceilings->vcpu + OWN_THREADS;
}

static bool make_pair(int *ours, int *theirs)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

/* The cage, for the caller to empty, or -1. */
static int spawn(const struct qemu_plan *plan, struct qemu *qemu, struct error *err)
{
    AUTO_FD monitor = -1;
    AUTO_FD door = -1;
    AUTO_FD output = -1;
    AUTO_FD null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    /* Nobody reads the output of a QEMU that works, so it must not wait for room. */
    if (null < 0 || !make_pair(&qemu->monitor.fd, &monitor) || !make_pair(&qemu->door, &door)
        || !make_pair(&qemu->output, &output) || !io_set_nonblocking(output)
        || !io_set_nonblocking(qemu->output)
        || (plan->saved >= 0 && (qemu->base = fcntl(plan->saved, F_DUPFD_CLOEXEC, 0)) < 0)) {
        error_fill_errno(err, "making QEMU's descriptors");
        return -1;
    }
    int descriptors[QEMU_FD_COUNT] = {
        null,
        output,
        output,
        [QEMU_FD_MEMORY] = plan->saved < 0 ? null : plan->saved,
        [QEMU_FD_MONITOR] = monitor,
        [QEMU_FD_DOOR] = door,
        [QEMU_FD_IMAGE] = plan->image < 0 ? null : plan->image,
        [QEMU_FD_DISK] = plan->disk < 0 ? null : plan->disk,
    };
    for (size_t slot = 0; slot < LAUNCH_MAX_VOLUMES; slot++)
        descriptors[QEMU_FD_VOLUMES + slot] = slot < plan->volume_count ? plan->volumes[slot].file : null;
    AUTO_BUFFER arguments = {0};
    arguments_put(&arguments, plan);
    return cage_run(plan, buffer_bytes(&arguments), descriptors, &qemu->pid, &qemu->process, err);
}

/* Asked now, while QEMU can still be believed. */
static bool find_memory(struct qemu *qemu, struct error *err)
{
    if (!monitor_ask(&qemu->monitor, "human-monitor-command",
                     "\"command-line\": \"gpa2hva " PLAIN_MEMORY "\"", err))
        return false;
    const char *address = strstr(buffer_text(&qemu->monitor.answer), " is 0x");
    if (!address)
        return error_set(err, ERROR_INTERNAL, "QEMU does not say where the guest's memory is");
    qemu->address = strtoull(address + strlen(" is "), NULL, 16) - strtoull(PLAIN_MEMORY, NULL, 16);
    return true;
}

bool qemu_start(const struct qemu_plan *plan, struct qemu *qemu, struct error *err)
{
    qemu->shape = plan->shape;
    qemu->monitor.deadline = clock_after(START_PATIENCE_MS);
    AUTO_FD cage = spawn(plan, qemu, err);
    if (cage < 0)
        return false;
    /* It answers once it has loaded all that it needs. */
    if (!monitor_ask(&qemu->monitor, "qmp_capabilities", "", err) || !find_memory(qemu, err)
        || !monitor_ask(&qemu->monitor, "migrate-set-capabilities",
                        "\"capabilities\": [{\"capability\": \"x-ignore-shared\", \"state\": true}]", err))
        return qemu_explain(qemu, err);
    return cage_empty(cage, err);
}

bool qemu_boot(const struct qemu_plan *plan, int64_t patience_ms, struct qemu *qemu, struct error *err)
{
    char ready;
    if (!qemu_start(plan, qemu, err) || !monitor_ask(&qemu->monitor, "cont", "", err))
        return false;
    if (!io_wait(qemu->door, POLLIN, clock_after(patience_ms)))
        error_fill(err, ERROR_TIMEOUT, "the guest did not boot within %d s",
                   (int)(patience_ms / CLOCK_SECOND));
    else if (read(qemu->door, &ready, 1) != 1)
        error_fill(err, ERROR_SANDBOX_FAULT, "the guest ended as it booted");
    else
        return true;
    return qemu_explain(qemu, err);
}

bool qemu_explain(const struct qemu *qemu, struct error *err)
{
    AUTO_BUFFER printed = {0};
    if (io_read_into(qemu->output, &printed, sizeof(err->message)) <= 0)
        return false;
    for (size_t i = 0; i < printed.length; i++)
        if (printed.data[i] == '\n' || printed.data[i] == '\r')
            printed.data[i] = ' ';
    AUTO_BUFFER message = {0};
    buffer_put_format(&message, "%s: ", err->message);
    text_put_printable(&message, buffer_bytes(&printed));
    return error_set(err, err->code, "%s", buffer_text(&message));
}

void qemu_end(struct qemu *qemu)
{
    siginfo_t info;
    if (qemu->process >= 0 && pidfd_send_signal(qemu->process, SIGKILL, NULL, 0) == 0)
        waitid(P_PIDFD, (id_t)qemu->process, &info, WEXITED);
    fd_close(&qemu->process);
    fd_close(&qemu->door);
    fd_close(&qemu->output);
    fd_close(&qemu->base);
    monitor_close(&qemu->monitor);
}
