#include "account/key.h"

#include "account/digest.h"
#include "base/clock.h"

#define FIRST_NAME "owner"

static bool add(struct store *store, struct key_record *record, struct buffer *secret, struct error *err)
{
    uint8_t random[24];
    id_random_bytes(random, sizeof(random));
    buffer_put_text(secret, "spn_");
    for (size_t i = 0; i < sizeof(random); i++)
        buffer_put_format(secret, "%02x", random[i]);
    record->id = id_text(ID_KEY, id_new());
    record->created_at = clock_wall();
    return store_add_key(store, record, digest_of(buffer_bytes(secret)).text, err);
}

bool key_make_first(struct store *store, bool replace, struct buffer *secret, struct error *err)
{
    struct key_record old, fresh = {.name = FIRST_NAME, ROLE_OWNER, {PROJECT_DEFAULT}, KEY_NO_LIMIT};
    if (!store_find_key(store, FIRST_NAME, &old, err))
        return false;
    if (*old.id.text && !replace)
        return true;
    old.revoked_at = clock_wall();
    return store_begin(store, err)
           && store_end(
               store,
               (!*old.id.text || store_update_key(store, &old, err)) && add(store, &fresh, secret, err), err)
           && store_flush(store, err);
}
