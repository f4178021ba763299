#include "launcher/manifest.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "launcher/save.h"

#define PROCESSOR "\nprocessor "

/* Programs choose their instructions when they start, and never look again. The other x86 flags come and go
 * with kernels and microcode, and no program depends on them. */
static const char *const instruction_flags[] = {
    "abm",    "adx",    "aes",    "amx",    "avx", "bmi", "cx16", "f16c", "fma",     "gfni",  "movbe",
    "pclmul", "popcnt", "rdrand", "rdseed", "sha", "sse", "ssse", "vaes", "vpclmul", "xsave",
};

/* The architecture and its instruction sets, with a space on both sides of each. */
static struct buffer processor;

static bool names_instructions(const char *flag)
{
    for (size_t i = 0; i < COUNT(instruction_flags); i++)
        if (text_starts_with(flag, instruction_flags[i]))
            return true;
    return false;
}

bool manifest_prepare(struct error *err)
{
    struct utsname host;
    AUTO_BUFFER cpuinfo = {0};
    if (!io_read_file(AT_FDCWD, "/proc/cpuinfo", 16 * MIB, &cpuinfo, err))
        return false;
    uname(&host);
    buffer_put_format(&processor, " %s ", host.machine);
    for (char *rest = (char *)cpuinfo.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *key = strsep(&line, ":");
        bool all_count = text_starts_with(key, "Features");
        for (const char *flag; (all_count || text_starts_with(key, "flags")) && (flag = strsep(&line, " "));)
            if (*flag && (all_count || names_instructions(flag)))
                buffer_put_format(&processor, "%s ", flag);
    }
    return true;
}

#define MAX_NEEDS 6

struct need {
    const char *key;
    uint64_t value;
};

/* A disk alone can be started from any save, with any number of CPUs and any memory. */
static size_t list_needs(const struct launch_request *sandbox, bool with_memory, struct need needs[MAX_NEEDS])
{
    const struct need all[MAX_NEEDS] = {
        {"isolation", sandbox->isolation}, {"image", sandbox->image}, {"disk_mib", sandbox->disk_mib},
        {"with_memory", with_memory},      {"vcpu", sandbox->vcpu},   {"memory_mib", sandbox->memory_mib},
    };
    memcpy(needs, all, sizeof(all));
    return with_memory ? MAX_NEEDS : MAX_NEEDS - 3;
}

void manifest_put(struct buffer *out, const struct launch_request *sandbox, bool with_memory)
{
    struct need needs[MAX_NEEDS];
    size_t count = list_needs(sandbox, with_memory, needs);
    buffer_put_format(out, "format %d", SAVE_FORMAT);
    for (size_t i = 0; i < count; i++)
        buffer_put_format(out, "\n%s %" PRIu64, needs[i].key, needs[i].value);
    if (with_memory)
        buffer_put_format(out, PROCESSOR "%s", buffer_text(&processor) + 1);
    buffer_put_text(out, "\n");
}

static bool damaged(const char *key, struct error *err)
{
    return error_set(err, ERROR_CONFLICT, "the saved machine is damaged: its manifest has no %s", key);
}

static bool check_processor(const char *manifest, struct error *err)
{
    const char *line = strstr(manifest, PROCESSOR);
    if (!line)
        return damaged("processor", err);
    line += strlen(PROCESSOR);
    AUTO_FREE char *needed = memory_copy(line, strcspn(line, "\n"));
    AUTO_BUFFER missing = {0};
    for (char *rest = needed, *word; (word = strsep(&rest, " "));) {
        AUTO_FREE char *spaced = memory_format(" %s ", word);
        if (*word && !strstr(buffer_text(&processor), spaced))
            buffer_put_format(&missing, " %s", word);
    }
    if (missing.length == 0)
        return true;
    error_fill(err, ERROR_CONFLICT,
               "the machine was saved on a processor with features that this one lacks:%s",
               buffer_text(&missing));
    return error_hint(err, "Move the state folder to a host that has them.");
}

bool manifest_check(const char *manifest, const struct launch_request *sandbox, struct error *err)
{
    uint64_t saved;
    if (!text_find_number(manifest, "format", &saved))
        return damaged("format", err);
    if (saved != SAVE_FORMAT) {
        error_fill(err, ERROR_CONFLICT,
                   "the machine was saved in format %" PRIu64 ", and this release reads %d", saved,
                   SAVE_FORMAT);
        return error_hint(err, "Run the release of Sandpen that saved it, or a later one.");
    }
    bool with_memory = sandbox->save_flags & SAVE_MEMORY;
    struct need needs[MAX_NEEDS];
    size_t count = list_needs(sandbox, with_memory, needs);
    for (size_t i = 0; i < count; i++) {
        if (!text_find_number(manifest, needs[i].key, &saved))
            return damaged(needs[i].key, err);
        if (saved != needs[i].value)
            return error_set(err, ERROR_CONFLICT, "the machine was saved with %s %" PRIu64 ", not %" PRIu64,
                             needs[i].key, saved, needs[i].value);
    }
    return !with_memory || check_processor(manifest, err);
}
