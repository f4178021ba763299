/* All that can be done before the template is saved is done there, once for all its copies. Nothing here
 * confines anybody: root owns this kernel, and the limits only keep the sandbox usable. */
#include "guest/boot.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "wire/boot.h"
#include "wire/frame.h"
#include "wire/outbound.h"

#define AUTO_GLOB __attribute__((cleanup(globfree))) glob_t
#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)
#define CGROUP "/sys/fs/cgroup/sandbox"
#define DEVICE_PATIENCE_MS (60 * CLOCK_SECOND)

static int disk_root = -1;

struct mount_step {
    const char *source;
    const char *path;
    const char *type;
    unsigned long flags;
    const char *options;
};

static const struct {
    const char *path;
    const char *value;
} settings[] = {
    {"/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"},
    {"/proc/sys/net/ipv4/ping_group_range", "0 65535"},
    /* The kernel would size these to its memory, and in a small guest they would come before the sandbox's.
     */
    {"/proc/sys/kernel/threads-max", "65536"},
    {"/proc/sys/kernel/pid_max", "4194304"},
    {"/proc/sys/fs/file-max", "1048576"},
    {"/proc/sys/fs/inotify/max_user_watches", "524288"},
    /* As in a container, it is using too much memory that fails, not asking for it. */
    {"/proc/sys/vm/overcommit_memory", "1"},
    {"/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids"},
};

static int cgroup = -1;

bool boot_is_due(void)
{
    return getpid() == 1 && getenv(BOOT_MEMORY_VARIABLE);
}

int boot_cgroup(void)
{
    return cgroup;
}

static bool mount_all(const struct mount_step *steps, size_t count, struct error *err)
{
    for (const struct mount_step *step = steps; step < steps + count; step++) {
        if (access(step->path, F_OK) < 0 && !io_make_folder(AT_FDCWD, step->path, 0755, err))
            return false;
        if (mount(step->source, step->path, step->type, step->flags, step->options) < 0)
            return error_errno(err, "mounting %s", step->path);
    }
    return true;
}

/* ---- Before the template is saved */

/* Goes on as the first process of a PID namespace, so that `ps` shows the sandbox's processes and not the
 * kernel's many threads. The kernel's own first process only waits, and its exit brings the kernel down. */
static bool leave_kernel_threads(struct error *err)
{
    pid_t pid = unshare(CLONE_NEWPID) == 0 ? fork() : -1;
    if (pid > 0)
        _exit(waitpid(pid, NULL, 0) < 0);
    return pid == 0 || error_errno(err, "making a PID namespace");
}

static bool mount_kernel_views(uint64_t memory_mib, struct error *err)
{
    /* As in a container, a full /dev/shm leaves room to run `rm`. */
    AUTO_FREE char *shared =
        memory_format("mode=1777,size=%um,nr_inodes=%u", (unsigned)memory_mib / 2, (unsigned)memory_mib * 64);
    const struct mount_step steps[] = {
        {"proc", "/proc", "proc", INERT},
        {"sysfs", "/sys", "sysfs", INERT},
        {"cgroup2", "/sys/fs/cgroup", "cgroup2", INERT},
        {"devtmpfs", "/dev", "devtmpfs", MS_NOSUID},
        {"devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=620,gid=5"},
        {"tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, shared},
    };
    if (!mount_all(steps, COUNT(steps), err))
        return false;
    return (symlink("/proc/self/fd", "/dev/fd") == 0 && symlink("fd/0", "/dev/stdin") == 0
            && symlink("fd/1", "/dev/stdout") == 0 && symlink("fd/2", "/dev/stderr") == 0)
           || error_errno(err, "making the links in /dev");
}

static bool load_modules(struct error *err)
{
    AUTO_GLOB modules = {0};
    glob("/" BOOT_MODULES "/*", 0, NULL, &modules);
    for (size_t i = 0; i < modules.gl_pathc; i++) {
        AUTO_FD fd = open(modules.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        /* ENODEV: a faster form of something, for a processor that this is not. */
        if (fd < 0 || (syscall(SYS_finit_module, fd, "", 0) < 0 && errno != ENODEV))
            return error_errno(err, "loading %s", modules.gl_pathv[i]);
        unlink(modules.gl_pathv[i]);
    }
    return true;
}

/* The device whose file among those of `pattern` begins with `text`. The caller frees it. */
static char *find_device(const char *pattern, const char *text, struct error *err)
{
    for (int64_t deadline = clock_after(DEVICE_PATIENCE_MS); clock_now() < deadline; clock_sleep(2)) {
        AUTO_GLOB files = {0};
        glob(pattern, 0, NULL, &files);
        for (size_t i = 0; i < files.gl_pathc; i++) {
            AUTO_BUFFER content = {0};
            if (io_read_file(AT_FDCWD, files.gl_pathv[i], KIB, &content, err)
                && text_starts_with(buffer_text(&content), text))
                return memory_format("/dev/%s", basename(dirname(files.gl_pathv[i])));
        }
    }
    error_fill(err, ERROR_INTERNAL, "there is no device named %s", text);
    return NULL;
}

char *boot_find_disk(const char *serial, struct error *err)
{
    return find_device("/sys/block/vd*/serial", serial, err);
}

static bool set_limits(uint64_t memory_mib, struct error *err)
{
    for (size_t i = 0; i < COUNT(settings); i++)
        if (!io_write_setting(AT_FDCWD, settings[i].path, err, "%s", settings[i].value))
            return false;
    AUTO_FD folder = mkdir(CGROUP, 0755) == 0 ? open(CGROUP, O_PATH | O_CLOEXEC) : -1;
    /* Out of the way of the door's descriptors. */
    if (folder < 0 || (cgroup = fcntl(folder, F_DUPFD_CLOEXEC, DOOR_GUEST_OUTPUT_FD + 1)) < 0
        || setpriority(PRIO_PROCESS, 0, PRIO_MIN) < 0
        || setrlimit(RLIMIT_NOFILE, &(struct rlimit){16384, 524288}) < 0
        || setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){16384, 16384}) < 0
        || setrlimit(RLIMIT_NPROC, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) < 0)
        return error_errno(err, "setting limits");
    return io_write_setting(cgroup, "memory.max", err, "%uM", (unsigned)memory_mib)
           && io_write_setting(cgroup, "cgroup.procs", err, "0");
}

static bool await_restore(struct error *err)
{
    AUTO_FREE char *path = find_device("/sys/class/virtio-ports/*/name", "door", err);
    if (!path)
        return false;
    /* The write waits until the port is connected. */
    if (open(path, O_RDWR) != DOOR_GUEST_INPUT_FD || dup(DOOR_GUEST_INPUT_FD) != DOOR_GUEST_OUTPUT_FD
        || write(DOOR_GUEST_OUTPUT_FD, "r", 1) != 1 || !io_wait(DOOR_GUEST_INPUT_FD, POLLIN, CLOCK_NEVER))
        return error_errno(err, "opening the door");
    return true;
}

/* ---- In each copy */

/* The layout and the options are those of a container's root. */
static bool enter_root(const char *image, const char *disk, struct error *err)
{
    const struct mount_step layers[] = {
        {image, "/image", "erofs", MS_RDONLY},
        {disk, "/disk", "ext4", 0,
         "discard,nobarrier,noinit_itable,no_prefetch_block_bitmaps,errors=remount-ro"},
    };
    const struct mount_step root[] = {
        {"overlay", "/root", "overlay", 0,
         "lowerdir=image,upperdir=disk/upper,workdir=disk/"
         "work,redirect_dir=on,xino=on,index=off,metacopy=off"},
        {"/dev", "/root/dev", NULL, MS_MOVE},
        {"/proc", "/root/proc", NULL, MS_MOVE},
        {"/sys", "/root/sys", NULL, MS_MOVE},
    };
    if (!mount_all(layers, COUNT(layers), err) || !io_make_folder(AT_FDCWD, "/disk/upper", 0755, err)
        || !io_make_folder(AT_FDCWD, "/disk/work", 0700, err) || !mount_all(root, COUNT(root), err))
        return false;
    if ((disk_root = open("/disk", O_RDONLY | O_CLOEXEC)) < 0)
        return error_errno(err, "opening the disk");
    /* The initramfs cannot be pivoted away from, only covered. */
    return (chdir("/root") == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0)
           || error_errno(err, "entering the sandbox's root");
}

bool boot_run(int *agent, struct error *err)
{
    uint64_t memory_mib;
    if (!text_parse_number(getenv(BOOT_MEMORY_VARIABLE) ?: "", 10, UINT32_MAX / 64, &memory_mib))
        return error_set(err, ERROR_INTERNAL, BOOT_MEMORY_VARIABLE " is no size");
    if (!leave_kernel_threads(err) || !mount_kernel_views(memory_mib, err) || !load_modules(err))
        return false;
    AUTO_FREE char *image = boot_find_disk(BOOT_IMAGE_SERIAL, err);
    AUTO_FREE char *disk = image ? boot_find_disk(BOOT_DISK_SERIAL, err) : NULL;
    if (!disk || !outbound_set_up(err) || !set_limits(memory_mib, err) || !await_restore(err))
        return false;
    AUTO_FD program = open("/" BOOT_AGENT, O_RDONLY | O_CLOEXEC);
    if (!enter_root(image, disk, err))
        return false;
    return access("/" BOOT_SEALED_MARK, F_OK) < 0 || (*agent = TAKE_FD(program)) >= 0
           || error_set(err, ERROR_INTERNAL, "there is no " BOOT_AGENT);
}

int boot_disk(void)
{
    return disk_root;
}
