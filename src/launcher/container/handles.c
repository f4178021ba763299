#include "launcher/container/handles.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/memory.h"
#include "launcher/container/protobuf.h"

#define NAMES "handles"
#define PROGRAM "sandpen-init"

/* The one that a restored container runs, if that is not the launcher's. */
static int own_program = -1;

static int program(void)
{
    return own_program >= 0 ? own_program : isolation_guest_program();
}

static bool read_program(struct buffer *content, struct error *err)
{
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", program());
    return io_read_file(AT_FDCWD, path, ISOLATION_MAX_PROGRAM, content, err);
}

bool handles_save(const struct machine *machine, const struct save *save, struct criu_task *task,
                  struct error *err)
{
    struct stat input, output;
    struct statx file;
    if (fstat(machine->door[1], &input) < 0 || fstat(machine->door[0], &output) < 0
        || statx(program(), "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &file) < 0)
        return error_errno(err, "looking at the door and at sandpen-init");
    AUTO_FREE char *name = memory_format("file[%llx:%llx]", file.stx_mnt_id, file.stx_ino);
    AUTO_FREE char *names = memory_format("pipe:[%" PRIu64 "]\npipe:[%" PRIu64 "]\n%s\n",
                                          (uint64_t)input.st_ino, (uint64_t)output.st_ino, name);
    protobuf_put_bytes(&task->options, CRIU_EXTERNAL, bytes_of_text(name));
    AUTO_BUFFER content = {0};
    return read_program(&content, err)
           && io_write_file(save->memory, PROGRAM, 0600, buffer_bytes(&content), err)
           && io_write_file(save->memory, NAMES, 0600, bytes_of_text(names), err);
}

static bool choose_program(const struct save *save, struct error *err)
{
    AUTO_BUFFER saved = {0};
    AUTO_BUFFER current = {0};
    if (!io_read_file(save->memory, PROGRAM, ISOLATION_MAX_PROGRAM, &saved, err)
        || !read_program(&current, err))
        return false;
    return (saved.length == current.length && memcmp(saved.data, current.data, saved.length) == 0)
           || (own_program = isolation_seal_program("sandpen-init", buffer_bytes(&saved), err)) >= 0;
}

bool handles_restore(const struct save *save, const int guest_door[2], struct criu_task *task,
                     struct error *err)
{
    AUTO_BUFFER names = {0};
    if (!io_read_file(save->memory, NAMES, KIB, &names, err) || !choose_program(save, err))
        return false;
    const int handles[COUNT(task->inherited)] = {guest_door[0], guest_door[1], program()};
    char *rest = (char *)names.data;
    for (size_t i = 0; i < COUNT(handles); i++) {
        const char *name = strsep(&rest, "\n");
        if (!rest)
            return error_set(err, ERROR_CONFLICT,
                             "the saved machine is damaged: its file " NAMES " is cut short");
        AUTO_BUFFER pair = {0};
        protobuf_put_bytes(&pair, 1, bytes_of_text(name));
        protobuf_put_number(&pair, 2, (uint64_t)handles[i]);
        protobuf_put_bytes(&task->options, CRIU_INHERIT_FD, buffer_bytes(&pair));
        task->inherited[i] = handles[i];
    }
    return true;
}
