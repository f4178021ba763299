/* Whoever else has one of Sandpen's host ids can read a sandbox's memory, or the server's database. */
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "base/io.h"
#include "cli/host.h"
#include "wire/launch.h"

static bool check_range(const char *source, const char *name, uint64_t first, uint64_t count,
                        struct error *err)
{
    if (count == 0 || first > LAUNCH_LAST_ID
        || (first < LAUNCH_SERVER_ID && count <= LAUNCH_SERVER_ID - first))
        return true;
    error_fill(err, ERROR_CONFLICT, "%s gives %.100s ids that are Sandpen's", source, name);
    return error_hint(err, "Move them out of %u to %u. Until then their owner can reach into sandboxes.",
                      LAUNCH_SERVER_ID, LAUNCH_LAST_ID);
}

/* Each line is NAME:FIRST:COUNT. newuidmap reads the numbers in any of C's bases, and skips other lines. */
static bool check_delegations(const char *path, struct error *err)
{
    AUTO_BUFFER text = {0};
    if (!io_read_file(AT_FDCWD, path, 64 * MIB, &text, err))
        return err->code == ERROR_INTERNAL && errno == ENOENT;
    for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, ":");
        const char *first = strsep(&line, ":");
        if (line && *name != '#'
            && !check_range(path, name, strtoull(first, NULL, 0), strtoull(line, NULL, 0), err))
            return false;
    }
    return true;
}

static bool check_accounts(struct error *err)
{
    bool apart = true;
    setpwent();
    for (const struct passwd *user; apart && (user = getpwent());)
        apart = check_range("The list of users", user->pw_name, user->pw_uid, 1, err)
                && check_range("The list of users", user->pw_name, user->pw_gid, 1, err);
    endpwent();
    setgrent();
    for (const struct group *group; apart && (group = getgrent());)
        apart = check_range("The list of groups", group->gr_name, group->gr_gid, 1, err);
    endgrent();
    return apart;
}

bool host_check_ids(struct buffer *found, struct error *err)
{
    buffer_put_format(found, "%u to %u are no one else's", LAUNCH_SERVER_ID, LAUNCH_LAST_ID);
    return check_delegations("/etc/subuid", err) && check_delegations("/etc/subgid", err)
           && check_accounts(err);
}
