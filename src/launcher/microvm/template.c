#include "launcher/microvm/template.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/id.h"
#include "base/memory.h"
#include "launcher/folder.h"
#include "launcher/microvm/host.h"
#include "launcher/microvm/saved.h"

#define FOLDER "machines"
/* Clients choose the sizes, and each template takes about 100 MiB of disk. */
#define MAX_TEMPLATES 16
#define BOOT_PATIENCE_MS (120 * CLOCK_SECOND)

bool template_prepare(struct error *err)
{
    return folder_make_trusted(FOLDER, err);
}

/* Removes the one that was used longest ago. Copies that run from it keep its content. */
static void make_room(void)
{
    AUTO_DIR folder = opendir(FOLDER);
    AUTO_FREE char *oldest = NULL;
    time_t oldest_use = 0;
    size_t count = 0;
    struct stat status;
    for (const char *name; (name = folder_next(folder)); count++) {
        AUTO_FREE char *path = memory_format(FOLDER "/%s", name);
        if (stat(path, &status) == 0 && (!oldest || status.st_atime < oldest_use)) {
            free(oldest);
            oldest = TAKE(path);
            oldest_use = status.st_atime;
        }
    }
    if (oldest && count >= MAX_TEMPLATES)
        unlink(oldest);
}

static bool make(const char *path, const struct qemu_plan *plan, struct error *err)
{
    /* One boot at a time, so that a burst of new sandboxes shares the first. */
    AUTO_FD lock = open(FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_errno(err, "locking " FOLDER);
    if (access(path, F_OK) == 0)
        return true;
    make_room();
    AUTO_QEMU qemu = QEMU_NONE;
    AUTO_FD draft = folder_open_draft(FOLDER, err);
    return (draft >= 0 && qemu_boot(plan, BOOT_PATIENCE_MS, &qemu, err) && saved_write(&qemu, draft, err)
            && folder_publish_draft(draft, path, err))
           || error_wrap(err, "making the template for a microVM of this size");
}

int template_open(const struct qemu_plan *plan, struct error *err)
{
    const struct shape *shape = &plan->shape;
    AUTO_FREE char *path = memory_format(FOLDER "/%ux%u-%s-%s.v%d", shape->vcpu, shape->memory_mib,
                                         shape->emulated ? "tcg" : "kvm",
                                         id_text("", host_software_digest(plan->kernel)).text, SAVED_VERSION);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && !make(path, plan, err))
        return -1;
    if (fd < 0 && (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0) {
        error_fill_errno(err, "opening %s", path);
        return -1;
    }
    futimens(fd, (const struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return fd;
}
