/* The work is done by a child of the keeper that joins the container's namespaces, all but that of process
 * ids: so nothing in the container can see it. */
#include "launcher/container/revival.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include "base/memory.h"
#include "launcher/container/facade.h"
#include "launcher/container/jail.h"
#include "launcher/process.h"

struct visit {
    const struct machine *machine;
    const cpu_set_t *cpus;
};

static bool join(const struct machine *machine, int namespaces, struct error *err)
{
    return (setns(machine->process, CLONE_NEWUSER | namespaces) == 0 && setresgid(0, 0, 0) == 0
            && setresuid(0, 0, 0) == 0)
           || error_errno(err, "joining the restored sandbox");
}

static bool check_owner(const struct machine *machine, struct error *err)
{
    AUTO_FREE char *path = memory_format("/proc/%d/ns/user", machine->pid);
    AUTO_FD user_namespace = open(path, O_RDONLY | O_CLOEXEC);
    uid_t owner;
    if (user_namespace < 0 || ioctl(user_namespace, NS_GET_OWNER_UID, &owner) < 0)
        return error_errno(err, "looking at the restored sandbox's user namespace");
    return owner == machine->ids.first
           || error_set(err, ERROR_CANNOT_SAVE,
                        "this CRIU would have the sandbox share the quotas of user %u", owner);
}

static bool equip(void *context, struct error *err)
{
    const struct machine *machine = ((struct visit *)context)->machine;
    return join(machine, CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS, err) && jail_equip(machine, err);
}

bool revival_equip(const struct machine *machine, struct error *err)
{
    return check_owner(machine, err) && process_call(equip, &(struct visit){machine}, err);
}

/* /sys is read-only, and stays so: this writes through a second mount of it that is attached nowhere. */
static bool finish(void *context, struct error *err)
{
    const struct visit *visit = context;
    if (!join(visit->machine, CLONE_NEWNS | CLONE_NEWUTS, err) || !jail_name(visit->machine, err))
        return false;
    AUTO_FD sys = open_tree(AT_FDCWD, "/sys", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
    struct mount_attr attributes = {.attr_clr = MOUNT_ATTR_RDONLY};
    if (sys < 0 || mount_setattr(sys, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)) < 0
        || fchdir(sys) < 0)
        return error_errno(err, "opening the restored sandbox's /sys");
    return facade_write(".", visit->machine, visit->cpus, err);
}

bool revival_finish(const struct machine *machine, const cpu_set_t *cpus, struct error *err)
{
    return process_call(finish, &(struct visit){machine, cpus}, err);
}
