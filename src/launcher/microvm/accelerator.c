#include "launcher/microvm/accelerator.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/hypervisor.h"
#include "base/id.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "launcher/cgroup.h"
#include "launcher/folder.h"
#include "launcher/ids.h"
#include "launcher/image.h"
#include "launcher/microvm/host.h"
#include "launcher/microvm/saved.h"

#define VERDICT_FILE "kvm-verdict"
#define VERDICT_WORKS "works\n"
/* Where KVM only seems to work, the guest hangs. Where it does work, a boot takes about a second. */
#define TRIAL_PATIENCE_MS (15 * CLOCK_SECOND)

static bool boot_and_save(const struct qemu_plan *plan, int file, struct error *err)
{
    AUTO_QEMU qemu = QEMU_NONE;
    return qemu_boot(plan, TRIAL_PATIENCE_MS, &qemu, err) && saved_write(&qemu, file, err);
}

/* All that a sandbox's start asks of KVM. */
static bool boot_save_and_restore(struct qemu_plan plan, struct error *err)
{
    AUTO_FD draft = folder_open_draft(".", err);
    if (draft < 0 || !boot_and_save(&plan, draft, err))
        return false;
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", draft);
    AUTO_FD saved = plan.saved = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_QEMU copy = QEMU_NONE;
    return saved_restore(&plan, &copy, err);
}

static bool boot_under_kvm(uint64_t kernel, struct error *err)
{
    struct ids ids;
    struct launch_request ceilings = {.id = id_new(), .vcpu = 1, .memory_mib = LAUNCH_MIN_MEMORY_MIB};
    struct qemu_plan plan = {ceilings.id, 0, {ceilings.vcpu, ceilings.memory_mib}, kernel, -1, -1, -1};
    if (!ids_claim(&ids, err))
        return false;
    plan.user = ids.first;
    qemu_raise_ceilings(&ceilings);
    bool booted = cgroup_create(&ceilings, err) && boot_save_and_restore(plan, err);
    cgroup_remove(ceilings.id);
    return booted;
}

/* The file is one line: a version, the host's digest, and VERDICT_WORKS or what went wrong. */
bool accelerator_recall(const char *path, uint64_t host, accelerator_trial *trial, uint64_t kernel,
                        struct error *err)
{
    AUTO_BUFFER line = {0};
    AUTO_FREE char *key = memory_format("1 %s ", id_text("", host).text);
    AUTO_FD file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0 || flock(file, LOCK_EX) < 0 || io_read_into(file, &line, 4 * KIB) < 0)
        return error_errno(err, "reading %s", path);

    if (!text_starts_with(buffer_text(&line), key) || line.data[line.length - 1] != '\n') {
        bool works = trial(kernel, err);
        /* Only a guest that hangs or dies says something about KVM. A host that is full does not. */
        if (!works && err->code != ERROR_TIMEOUT && err->code != ERROR_SANDBOX_FAULT)
            return false;
        buffer_clear(&line);
        buffer_put_format(&line, "%s%s%s", key, works ? VERDICT_WORKS : err->message, works ? "" : "\n");
        if (ftruncate(file, 0) < 0 || pwrite(file, line.data, line.length, 0) < 0)
            return error_errno(err, "writing %s", path);
    }
    const char *verdict = buffer_text(&line) + strlen(key);
    if (text_equal(verdict, VERDICT_WORKS))
        return true;
    error_fill(err, ERROR_ISOLATION_UNAVAILABLE, "a test boot under KVM failed: %.*s",
               (int)strlen(verdict) - 1, verdict);
    return error_hint(err, "To have it tried again, remove %s from the state folder and restart the server.",
                      path);
}

static bool choose(bool may_emulate, process_listener *listener, void *context, struct accelerator *chosen,
                   struct error *err)
{
    bool promising = host_check_kvm(err);
    if ((!promising && !may_emulate) || !hypervisor_check_tools(err)
        || !image_build(IMAGE_KERNEL, listener, context, &chosen->kernel, err))
        return false;
    chosen->emulated = !promising
                       || !accelerator_recall(VERDICT_FILE, host_boot_digest(chosen->kernel), boot_under_kvm,
                                              chosen->kernel, err);
    return !chosen->emulated || may_emulate;
}

bool accelerator_choose(bool may_emulate, process_listener *listener, void *context,
                        struct accelerator *accelerator, struct error *err)
{
    if (choose(may_emulate, listener, context, accelerator, err))
        return true;
    err->code = ERROR_ISOLATION_UNAVAILABLE;
    return false;
}
