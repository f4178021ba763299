#include "account/caller.h"

#include <grp.h>
#include <pwd.h>

#include "account/digest.h"
#include "base/memory.h"
#include "store/key_record.h"

#define OWNER_NAME "owner"
#define LOOKUP_SPACE MIB
#define MAX_GROUPS 4096

/* Keys are 192 random bits, so a plain hash is enough, and the time that a look-up takes gives nothing away.
 */
bool caller_from_key(struct store *store, const char *key, struct caller *caller, struct error *err)
{
    uint64_t id;
    if (!store_find_key(store, digest_of(bytes_of_text(key)).text, &id, err))
        return false;
    if (id == 0) {
        error_fill(err, ERROR_UNAUTHORIZED, "This server does not know that API key");
        return error_hint(err,
                          "Check SANDPEN_API_KEY. `sandpen serve --reset-owner-key` replaces a lost key.");
    }
    *caller = (struct caller){id_text(ID_KEY, id)};
    return true;
}

static bool is_member(uid_t user, const char *group_name)
{
    AUTO_FREE char *space = memory_resize(NULL, 1, LOOKUP_SPACE);
    struct group group, *found_group;
    if (getgrnam_r(group_name, &group, space, LOOKUP_SPACE, &found_group) != 0 || !found_group)
        return false;
    struct passwd account, *found_account;
    if (getpwuid_r(user, &account, space, LOOKUP_SPACE, &found_account) != 0 || !found_account)
        return false;

    gid_t groups[MAX_GROUPS];
    int count = MAX_GROUPS;
    if (getgrouplist(account.pw_name, account.pw_gid, groups, &count) < 0)
        count = MAX_GROUPS;
    for (int i = 0; i < count; i++)
        if (groups[i] == group.gr_gid)
            return true;
    return false;
}

bool caller_from_user(uid_t user, const char *group, struct caller *caller, struct error *err)
{
    if (user != 0 && !(group && is_member(user, group))) {
        error_fill(err, ERROR_SETUP_REQUIRED, "User %u has not been let in to this machine's server", user);
        return error_hint(err, "Run `sudo sandpen setup` once.");
    }
    snprintf(caller->key_id.text, sizeof(caller->key_id.text), "uid-%u", user);
    return true;
}

bool caller_make_owner_key(struct store *store, bool replace, struct buffer *key, struct error *err)
{
    uint64_t id;
    if (!store_find_key_named(store, OWNER_NAME, &id, err))
        return false;
    if (id != 0 && !replace)
        return true;

    uint8_t secret[24];
    id_random_bytes(secret, sizeof(secret));
    AUTO_BUFFER text = {0};
    buffer_put_text(&text, "spn_");
    for (size_t i = 0; i < sizeof(secret); i++)
        buffer_put_format(&text, "%02x", secret[i]);

    if (!store_put_key(store, id ?: id_new(), OWNER_NAME, digest_of(buffer_bytes(&text)).text, err)
        || !store_flush(store, err))
        return false;
    buffer_put(key, text.data, text.length);
    return true;
}
