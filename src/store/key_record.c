#include "store/key_record.h"

#include "base/clock.h"
#include "store/sql.h"

static bool read_id(struct row *row, void *id)
{
    *(uint64_t *)id = row_id(row, ID_KEY);
    return false;
}

bool store_find_key(struct store *store, const char *hash, uint64_t *id, struct error *err)
{
    *id = 0;
    return sql_select(store, SQL("SELECT id FROM keys WHERE hash = $1", sql_text(hash)), read_id, id, err);
}

bool store_find_key_named(struct store *store, const char *name, uint64_t *id, struct error *err)
{
    *id = 0;
    return sql_select(store, SQL("SELECT id FROM keys WHERE name = $1", sql_text(name)), read_id, id, err);
}

bool store_put_key(struct store *store, uint64_t id, const char *name, const char *hash, struct error *err)
{
    return sql_execute(store,
                       SQL("INSERT INTO keys (id, name, hash, created_at) VALUES ($1, $2, $3, $4) "
                           "ON CONFLICT (id) DO UPDATE SET hash = $3",
                           sql_id(ID_KEY, id), sql_text(name), sql_text(hash), sql_integer(clock_wall())),
                       err);
}
