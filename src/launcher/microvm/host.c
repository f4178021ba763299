#include "launcher/microvm/host.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "launcher/image.h"
#include "launcher/isolation.h"

#define MAX_VCPU 255
/* A guest's kernel takes a 64th of its memory at once, to describe the rest. */
#define MOST_TIMES_HOST_MEMORY 8
#define COUNTER_SAMPLE_MS 20

static uint64_t processor_digest;
static uint64_t program_digest;
static bool has_virtualization_flag;

/* FNV-1a, a word at a time. */
static uint64_t digest(uint64_t sum, const void *data, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)data + at, MIN(sizeof(word), length - at));
        sum = (sum ^ word) * 0x100000001b3U;
        sum ^= sum >> 32;
    }
    return sum;
}

/* The first processor stands for all. */
static bool read_processor(struct error *err)
{
    AUTO_BUFFER text = {0};
    AUTO_FD fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || io_read_into(fd, &text, 16 * KIB) <= 0)
        return error_errno(err, "reading /proc/cpuinfo");
    for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        bool flags = text_starts_with(line, "flags");
        if (flags || text_starts_with(line, "model"))
            processor_digest = digest(processor_digest, line, strlen(line));
        for (const char *flag; flags && (flag = strsep(&line, " "));)
            has_virtualization_flag |= text_equal(flag, "vmx") || text_equal(flag, "svm");
    }
    return true;
}

bool host_prepare(struct error *err)
{
    struct stat file;
    int fd = isolation_guest_program();
    void *program =
        fstat(fd, &file) == 0 ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (program == MAP_FAILED)
        return error_errno(err, "reading sandpen-init");
    program_digest = digest(0, program, (size_t)file.st_size);
    munmap(program, (size_t)file.st_size);
    return read_processor(err);
}

bool host_check_tools(struct error *err)
{
    static const char *const programs[] = {HOST_QEMU, IMAGE_BLOCK_MAKER};
    for (size_t i = 0; i < COUNT(programs); i++) {
        if (access(programs[i], X_OK) < 0) {
            error_fill(err, ERROR_ISOLATION_UNAVAILABLE, "%s is not installed", programs[i]);
            return error_hint(err, "Run `sudo apt-get install --no-install-recommends qemu-system-x86 "
                                   "erofs-utils`, and restart the server.");
        }
    }
    return true;
}

bool host_check_virtualization(struct error *err)
{
    if (!has_virtualization_flag) {
        error_fill(err, ERROR_ISOLATION_UNAVAILABLE,
                   "the processor offers no x86 virtualization (vmx or svm)");
        return error_hint(err, "Use an x86-64 machine with virtualization switched on in its firmware, or a "
                               "cloud machine with nested virtualization.");
    }
    if (access("/dev/kvm", R_OK | W_OK) < 0) {
        error_fill(err, ERROR_ISOLATION_UNAVAILABLE, "/dev/kvm cannot be used: %m");
        return error_hint(err, "Run `sudo modprobe kvm_intel` or `kvm_amd`, and restart the server.");
    }
    return true;
}

bool host_check_shape(const struct shape *shape, struct error *err)
{
    struct sysinfo host;
    if (sysinfo(&host) < 0)
        return error_errno(err, "measuring the host's memory");
    size_t most_mib = host.totalram * host.mem_unit / MIB * MOST_TIMES_HOST_MEMORY;
    if (shape->memory_mib > most_mib)
        return error_set(err, ERROR_INVALID_REQUEST,
                         "memory_mib must be at most %zu for a microVM on this host", most_mib);
    return shape->vcpu <= MAX_VCPU
           || error_set(err, ERROR_INVALID_REQUEST, "vcpu must be at most %d for a microVM", MAX_VCPU);
}

uint64_t host_processor_digest(void)
{
    return processor_digest;
}

uint64_t host_software_digest(uint64_t kernel)
{
    struct utsname system = {0};
    struct stat qemu = {0};
    uname(&system);
    stat(HOST_QEMU, &qemu);
    const uint64_t parts[] = {program_digest, kernel, (uint64_t)qemu.st_size, (uint64_t)qemu.st_mtime};
    uint64_t sum = digest(processor_digest, parts, sizeof(parts));
    return digest(digest(sum, system.release, strlen(system.release)), system.version,
                  strlen(system.version));
}

uint64_t host_boot_digest(uint64_t kernel)
{
    struct error ignored;
    AUTO_BUFFER boot = {0};
    (void)!io_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, &boot, &ignored);
    return digest(host_software_digest(kernel), boot.data, boot.length);
}

static uint64_t read_counter(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    /* Elsewhere QEMU counts nanoseconds for it. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((uint64_t)now.tv_sec * 1000000000U) + (uint64_t)now.tv_nsec;
#endif
}

/* The clock and the counter at one instant: of several tries, the one that was interrupted least. */
static void sample_counter(double *milliseconds, uint64_t *count)
{
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 16; i++) {
        struct timespec now;
        uint64_t before = read_counter();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t spread = read_counter() - before;
        if (spread < least) {
            least = spread;
            *count = before;
            *milliseconds = ((double)now.tv_sec * 1e3) + ((double)now.tv_nsec / 1e6);
        }
    }
}

unsigned host_counter_khz(void)
{
    double times[2] = {0};
    uint64_t counts[2] = {0};
    sample_counter(&times[0], &counts[0]);
    clock_sleep(COUNTER_SAMPLE_MS);
    sample_counter(&times[1], &counts[1]);
    return (unsigned)((double)(counts[1] - counts[0]) / (times[1] - times[0]));
}
