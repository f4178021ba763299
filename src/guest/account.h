/* The sandbox's users, from /etc/passwd and /etc/group alone: a static program cannot load an image's NSS
 * modules, and an image may have neither file. */
#pragma once

#include <sys/types.h>

#include "guest/failure.h"

#define ACCOUNT_DEFAULT_NAME "user"
#define ACCOUNT_DEFAULT_ID 1000
#define ACCOUNT_MAX_GROUPS 1024

struct account {
    uid_t uid;
    gid_t gid;
    char *name;
    char *home;
    char *shell;
    gid_t *groups; /* `gid` first */
    size_t group_count;
};

/* `user` is a name or a number. "" is the default user: ACCOUNT_DEFAULT_NAME, or else ACCOUNT_DEFAULT_ID.
 * These two, "root" and numbers need no entry. Any other name without one fails with EUSERS. */
struct account *account_find(const char *user, struct failure *failure);
/* The same, from the text of the two files. Lines that make no sense are passed over. */
struct account *account_parse(const char *user, struct bytes passwd, struct bytes group,
                              struct failure *failure);
void account_free(struct account *account);
DEFINE_AUTO(account, account_free)

enum account_list {
    ACCOUNT_USERS,
    ACCOUNT_GROUPS,
};

/* The name of a user or a group, or else its number, for the caller to free. It reads each file once in a
 * process, which is one request's worker. */
char *account_name_of(enum account_list list, uint32_t id);

/* Takes the user's rights in place of root's. The real user stays root, so the user cannot signal the caller.
 */
MUST_USE bool account_act_as(const struct account *account, struct failure *failure);
MUST_USE bool account_act_as_root(struct failure *failure);
/* After account_act_as: takes back root's right to every file. */
MUST_USE bool account_override_permissions(struct failure *failure);
/* For good, after account_act_as has set the groups. Can follow vfork. False with errno. */
MUST_USE bool account_become(const struct account *account);
/* Keeps the sandbox's processes from tracing the caller or opening its descriptors through /proc. A change of
 * user can undo that. */
void account_hide_process(void);
