#include "launcher/isolation.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/io.h"
#include "launcher/container/container.h"
#include "launcher/microvm/microvm.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

static int guest_program = -1;

static const struct isolation *const kinds[ISOLATION_KIND_COUNT] = {
    [ISOLATION_CONTAINER] = &container_isolation,
    [ISOLATION_MICROVM] = &microvm_isolation,
};

const struct isolation *isolation_of(enum isolation_kind kind)
{
    return kinds[kind];
}

int isolation_guest_program(void)
{
    return guest_program;
}

static bool load_guest_program(struct error *err)
{
    AUTO_FREE char *path = io_sibling_program("sandpen-init", err);
    if (!path)
        return false;
    AUTO_FD file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_errno(err, "opening %s", path);

    /* Linux 6.3 added MFD_EXEC, and the setting that makes it necessary. */
    AUTO_FD copy = memfd_create("sandpen-init", MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_EXEC);
    if (copy < 0 && errno == EINVAL)
        copy = memfd_create("sandpen-init", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    ssize_t copied = copy < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(copy, file, NULL, 16 * MIB);
    if (copied < 0 || fchmod(copy, 0555) < 0
        || fcntl(copy, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
        return error_errno(err, "copying %s into memory", path);
    guest_program = TAKE_FD(copy);
    return true;
}

bool isolation_prepare(struct error *err)
{
    if (!load_guest_program(err))
        return false;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (!kinds[i]->prepare(err))
            return false;
    return true;
}
