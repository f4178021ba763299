#include "account/login.h"

#include <ctype.h>

#include "account/project.h"
#include "account/throttle.h"
#include "audit/audit.h"
#include "base/clock.h"

#define LIFE_MS (600 * CLOCK_SECOND)
#define MAX_WAITING 1000
/* No vowels, so that it spells nothing (RFC 8628, 6.1). */
#define LETTERS "BCDFGHJKLMNPQRSTVWXZ"
#define HYPHEN_AT 4

static struct throttle beginnings = {"logins from this address", 10, 10 * CLOCK_SECOND,
                                     PTHREAD_MUTEX_INITIALIZER};
static struct throttle guesses = {"wrong codes", 5, 60 * CLOCK_SECOND, PTHREAD_MUTEX_INITIALIZER};

static void make_code(char code[LOGIN_CODE_SIZE])
{
    uint64_t random = id_new();
    for (size_t i = 0; i < LOGIN_CODE_SIZE - 1; i++, random /= sizeof(LETTERS) - 1)
        code[i] = LETTERS[random % (sizeof(LETTERS) - 1)];
    code[HYPHEN_AT] = '-';
}

bool login_begin(struct store *store, const char *name, const char *address, struct login_record *login,
                 struct credential *device_code, struct error *err)
{
    int64_t now = clock_wall(), waiting;
    if (!project_check_name("key", name, err) || !throttle_take(&beginnings, address, clock_now(), err)
        || !store_sweep_logins(store, now, &waiting, err))
        return false;
    if (waiting >= MAX_WAITING) {
        error_fill(err, ERROR_TOO_MANY_REQUESTS, "%d logins are waiting already", MAX_WAITING);
        return error_hint(err, "Try again in ten minutes, or ask an owner for a key.");
    }
    *login = (struct login_record){.expires_at = now + LIFE_MS};
    make_code(login->code);
    snprintf(login->name, sizeof(login->name), "%s", name);
    snprintf(login->address, sizeof(login->address), "%s", address);
    *device_code = credential_new(CREDENTIAL_DEVICE_CODE);
    return store_add_login(store, login, credential_hash(device_code->text).text, err);
}

static void put_tidy_code(struct buffer *code, const char *typed)
{
    for (; *typed; typed++) {
        if (*typed == '-' || isspace((unsigned char)*typed))
            continue;
        if (code->length == HYPHEN_AT)
            buffer_put_u8(code, '-');
        buffer_put_u8(code, (uint8_t)toupper((unsigned char)*typed));
    }
}

static bool no_such_login(struct error *err)
{
    error_fill(err, ERROR_NOT_FOUND, "No login is waiting with that code");
    return error_hint(err, "A code lasts ten minutes and works once. Run `sandpen login` again.");
}

bool login_find(struct store *store, const struct caller *caller, const char *code,
                struct login_record *login, struct error *err)
{
    AUTO_BUFFER tidy = {0};
    put_tidy_code(&tidy, code);
    if (!caller_may(caller, PERMISSION_ADMINISTER, err)
        || !throttle_take(&guesses, caller->key_id.text, clock_now(), err)
        || !store_find_login(store, buffer_text(&tidy), NULL, clock_wall(), login, err))
        return false;
    if (!*login->code || login->denied || *login->key_id.text)
        return no_such_login(err);
    throttle_give_back(&guesses, caller->key_id.text);
    return true;
}

static bool decide(struct store *store, const struct login_record *login, struct error *err)
{
    bool saved;
    return store_begin(store, err)
           && audit_commit(
               store, store_decide_login(store, login, &saved, err) && (saved || no_such_login(err)),
               &(struct audit_event){login->denied ? "login.denied" : "login.approved",
                                     .subject = login->key_id.text,
                                     .detail = json_pack("{s:o, s:o}", "name", audit_text(login->name),
                                                         "address", audit_text(login->address))},
               err);
}

bool login_approve(struct store *store, const struct caller *caller, const char *code,
                   struct key_options options, struct key_record *key, struct error *err)
{
    struct login_record login;
    if (!login_find(store, caller, code, &login, err) || !store_begin(store, err))
        return false;
    options.name = options.name ?: login.name;
    bool made = key_create(store, caller, &options, NULL, key, err);
    login.key_id = key->id;
    return store_end(store, made && decide(store, &login, err), err);
}

bool login_deny(struct store *store, const struct caller *caller, const char *code, struct error *err)
{
    struct login_record login;
    if (!login_find(store, caller, code, &login, err))
        return false;
    login.denied = true;
    return decide(store, &login, err);
}

static bool issue(struct store *store, const struct login_record *login, const struct credential *secret,
                  struct error *err)
{
    bool removed;
    return store_remove_login(store, login->code, &removed, err) && (removed || no_such_login(err))
           && store_set_key_hash(store, login->key_id.text, credential_hash(secret->text).text, err);
}

bool login_claim(struct store *store, const char *device_code, struct key_record *key,
                 struct credential *secret, struct error *err)
{
    struct login_record login;
    *key = (struct key_record){0};
    if (!store_find_login(store, NULL, credential_hash(device_code).text, clock_wall(), &login, err))
        return false;
    if (!*login.code)
        return no_such_login(err);
    if (login.denied)
        return error_set(err, ERROR_FORBIDDEN, "The login was denied");
    if (!*login.key_id.text)
        return true;
    *secret = credential_new(CREDENTIAL_KEY);
    return store_find_key(store, login.key_id.text, key, err) && store_begin(store, err)
           && store_end(store, issue(store, &login, secret, err), err) && store_flush(store, err);
}
