#include "guest/account.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "guest/path.h"
#include "wire/message.h"

#define MAX_FILE (4 * MIB)
#define MAX_ID (UINT32_MAX - 1)

enum {
    PASSWD_NAME,
    PASSWD_SECRET,
    PASSWD_UID,
    PASSWD_GID,
    PASSWD_NOTE,
    PASSWD_HOME,
    PASSWD_SHELL,
    PASSWD_FIELDS
};
enum {
    GROUP_NAME,
    GROUP_SECRET,
    GROUP_GID,
    GROUP_MEMBERS,
    GROUP_FIELDS
};

/* Splits the next line of `*rest` in place. Missing fields are "". False at the end. */
static bool next_line(char **rest, char **fields, size_t count)
{
    char *line = strsep(rest, "\n");
    if (!line)
        return false;
    line += strspn(line, " \t");
    char *end = line + (line[0] == '#' ? 0 : strcspn(line, "\r"));
    while (end > line && strchr(" \t", end[-1]))
        end--;
    *end = '\0';
    for (size_t i = 0; i < count; i++)
        fields[i] = line ? strsep(&line, ":") : end;
    return true;
}

static char *copy_text(struct bytes file)
{
    size_t mark = file.length >= 3 && memcmp(file.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return memory_copy(file.data + mark, file.length - mark);
}

static struct account *new_account(const char *name, uint64_t uid, uint64_t gid, const char *home,
                                   const char *shell)
{
    struct account *account = NEW(struct account);
    account->uid = (uid_t)uid;
    account->gid = (gid_t)gid;
    account->name = memory_format("%s", name);
    account->home = memory_format("%s", home[0] == '/' ? home : PATH_WORKSPACE);
    account->shell = memory_format("%s", shell[0] ? shell : "/bin/sh");
    return account;
}

/* By name, or by number if that is NULL. */
static struct account *find_entry(struct bytes passwd, const char *name, uint64_t wanted_uid)
{
    AUTO_FREE char *text = copy_text(passwd);
    char *rest = text;
    for (char *fields[PASSWD_FIELDS]; next_line(&rest, fields, COUNT(fields));) {
        uint64_t uid;
        uint64_t gid;
        if (fields[PASSWD_NAME][0] && text_parse_number(fields[PASSWD_UID], 10, MAX_ID, &uid)
            && text_parse_number(fields[PASSWD_GID], 10, MAX_ID, &gid)
            && (name ? text_equal(fields[PASSWD_NAME], name) : uid == wanted_uid))
            return new_account(fields[PASSWD_NAME], uid, gid, fields[PASSWD_HOME], fields[PASSWD_SHELL]);
    }
    return NULL;
}

static struct account *find_user(const char *user, struct bytes passwd)
{
    struct account *account = find_entry(passwd, user, 0);
    if (account)
        return account;
    uint64_t uid = text_equal(user, "root") ? 0 : ACCOUNT_DEFAULT_ID;
    if (uid != 0 && !text_equal(user, ACCOUNT_DEFAULT_NAME) && !text_parse_number(user, 10, MAX_ID, &uid))
        return NULL;
    account = find_entry(passwd, NULL, uid);
    return account ? account : new_account(uid == 0 ? "root" : user, uid, uid, uid == 0 ? "/root" : "", "");
}

static void add_group(struct account *account, gid_t gid)
{
    for (size_t i = 0; i < account->group_count; i++)
        if (account->groups[i] == gid)
            return;
    account->groups = memory_resize(account->groups, account->group_count + 1, sizeof(gid));
    account->groups[account->group_count++] = gid;
}

static void add_groups(struct account *account, struct bytes group)
{
    add_group(account, account->gid);
    AUTO_FREE char *text = copy_text(group);
    char *rest = text;
    for (char *fields[GROUP_FIELDS]; next_line(&rest, fields, COUNT(fields));) {
        uint64_t gid;
        if (!text_parse_number(fields[GROUP_GID], 10, MAX_ID, &gid))
            continue;
        for (const char *member; (member = strsep(&fields[GROUP_MEMBERS], ", "));)
            if (text_equal(member, account->name) && account->group_count < ACCOUNT_MAX_GROUPS)
                add_group(account, (gid_t)gid);
    }
}

struct account *account_parse(const char *user, struct bytes passwd, struct bytes group,
                              struct failure *failure)
{
    struct account *account = find_user(user[0] ? user : ACCOUNT_DEFAULT_NAME, passwd);
    if (account)
        add_groups(account, group);
    else
        failure_set(failure, EUSERS, "%s", user);
    return account;
}

/* A file that is broken counts as empty, so that root can still come in and repair it. */
static void read_database(const char *path, struct buffer *content)
{
    AUTO_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    while (fd >= 0 && content->length < MAX_FILE
           && io_read_into(fd, content, MAX(content->length, 2 * KIB)) > 0)
        continue;
}

char *account_name_of(enum account_list list, uint32_t id)
{
    static struct buffer files[2];
    if (files[list].length == 0)
        read_database(list == ACCOUNT_USERS ? "/etc/passwd" : "/etc/group", &files[list]);
    AUTO_FREE char *text = copy_text(buffer_bytes(&files[list]));
    char *rest = text;
    /* Both files have the name and the number in the same places. */
    for (char *fields[GROUP_FIELDS]; next_line(&rest, fields, COUNT(fields));) {
        uint64_t number;
        if (text_parse_number(fields[GROUP_GID], 10, MAX_ID, &number) && number == id)
            return memory_format("%.*s", (int)MESSAGE_MAX_USER, fields[GROUP_NAME]);
    }
    return memory_format("%u", id);
}

struct account *account_find(const char *user, struct failure *failure)
{
    AUTO_BUFFER passwd = {0};
    AUTO_BUFFER group = {0};
    read_database("/etc/passwd", &passwd);
    read_database("/etc/group", &group);
    return account_parse(user, buffer_bytes(&passwd), buffer_bytes(&group), failure);
}

void account_free(struct account *account)
{
    if (!account)
        return;
    free(account->name);
    free(account->home);
    free(account->shell);
    free(account->groups);
    free(account);
}

bool account_act_as(const struct account *account, struct failure *failure)
{
    /* EINVAL is an id outside the sandbox's range. */
    if (setgroups(account->group_count, account->groups) < 0 || setegid(account->gid) < 0
        || seteuid(account->uid) < 0)
        return failure_set(failure, errno == EINVAL ? EUSERS : errno, "%s", account->name);
    account_hide_process();
    return true;
}

bool account_act_as_root(struct failure *failure)
{
    if (seteuid(0) < 0 || setegid(0) < 0)
        return failure_errno(failure, "root");
    account_hide_process();
    return true;
}

bool account_override_permissions(struct failure *failure)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) < 0)
        return failure_errno(failure, "reading capabilities");
    sets[0].effective |= CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER);
    return syscall(SYS_capset, &header, sets) == 0 || failure_errno(failure, "setting capabilities");
}

bool account_become(const struct account *account)
{
    return setresgid(account->gid, account->gid, account->gid) == 0
           && setresuid(account->uid, account->uid, account->uid) == 0;
}

void account_hide_process(void)
{
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        abort();
}
