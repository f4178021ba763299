/* The input is a user's name, /etc/passwd, /etc/group and a path, with a NUL between them. */
#include <string.h>

#include "base/memory.h"
#include "guest/account.h"
#include "guest/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = memory_copy(data, size);
    const char *parts[4] = {text};
    for (size_t i = 1; i < COUNT(parts); i++) {
        const char *end = strchr(parts[i - 1], '\0');
        parts[i] = end < text + size ? end + 1 : end;
    }
    struct failure failure;
    AUTO(account) account =
        account_parse(parts[0], bytes_of_text(parts[1]), bytes_of_text(parts[2]), &failure);
    if (!account)
        return 0;
    /* An id of -1 would leave a command running as root. */
    if (account->uid == (uid_t)-1 || account->gid == (gid_t)-1 || account->groups[0] != account->gid
        || account->group_count > ACCOUNT_MAX_GROUPS || !account->name[0])
        abort();
    AUTO_FREE char *path = path_resolve(parts[3], account->home, &failure);
    if (path
        && (path[0] != '/' || strstr(path, "//") || strstr(path, "/./") || strlen(path) > MESSAGE_MAX_PATH))
        abort();
    return 0;
}
