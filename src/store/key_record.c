#include "store/key_record.h"

#include "base/text.h"
#include "store/sql.h"

#define COLUMNS "id, name, role, project, daily_limit_micros, created_at, expires_at, revoked_at"

static const char *const role_names[ROLE_COUNT] = {
    [ROLE_OWNER] = "owner",
    [ROLE_FULL] = "full",
    [ROLE_READ_ONLY] = "read-only",
    [ROLE_APPROVER] = "approver",
};

const char *role_name(enum role role)
{
    return role_names[role];
}

enum role role_from_name(const char *name)
{
    for (enum role role = ROLE_OWNER; role < ROLE_COUNT; role++)
        if (text_equal(name, role_names[role]))
            return role;
    return ROLE_NONE;
}

static bool read_record(struct row *row, void *context)
{
    struct key_record *record = context;
    row_copy_text(row, record->id.text);
    row_copy_text(row, record->name);
    record->role = role_from_name(row_text(row));
    row_copy_text(row, record->project.text);
    record->daily_limit_micros = row_integer(row);
    record->created_at = row_integer(row);
    record->expires_at = row_integer(row);
    record->revoked_at = row_integer(row);
    return false;
}

bool store_find_key_by_hash(struct store *store, const char *hash, struct key_record *record,
                            struct error *err)
{
    *record = (struct key_record){0};
    return sql_select(store, SQL("SELECT " COLUMNS " FROM keys WHERE hash = $1", sql_text(hash)), read_record,
                      record, err);
}

bool store_find_key(struct store *store, const char *id_or_name, struct key_record *record, struct error *err)
{
    *record = (struct key_record){0};
    return sql_select(store,
                      SQL("SELECT " COLUMNS " FROM keys WHERE id = $1 OR name = $1 ORDER BY sequence DESC",
                          sql_text(id_or_name)),
                      read_record, record, err);
}

/* The column is unique and required, so a record without a hash has its id there, which no hash equals. */
bool store_add_key(struct store *store, const struct key_record *record, const char *hash, struct error *err)
{
    return sql_execute(
        store,
        SQL("INSERT INTO keys (" COLUMNS ", hash) VALUES ($1, $2, $3, $4, $5, $6, $7, NULL, $8)",
            sql_text(record->id.text), sql_text(record->name), sql_text(role_names[record->role]),
            sql_text(record->project.text), sql_integer(record->daily_limit_micros),
            sql_integer(record->created_at), sql_integer_if(record->expires_at, record->expires_at),
            sql_text(hash ?: record->id.text)),
        err);
}

bool store_update_key(struct store *store, const struct key_record *record, struct error *err)
{
    return sql_execute(store,
                       SQL("UPDATE keys SET role = $2, project = $3, daily_limit_micros = $4, "
                           "expires_at = $5, revoked_at = $6 WHERE id = $1",
                           sql_text(record->id.text), sql_text(role_names[record->role]),
                           sql_text(record->project.text), sql_integer(record->daily_limit_micros),
                           sql_integer_if(record->expires_at, record->expires_at),
                           sql_integer_if(record->revoked_at, record->revoked_at)),
                       err);
}

bool store_set_key_hash(struct store *store, const char *id, const char *hash, struct error *err)
{
    return sql_execute(store, SQL("UPDATE keys SET hash = $2 WHERE id = $1", sql_text(id), sql_text(hash)),
                       err);
}

struct listing {
    void (*visit)(const struct key_record *record, void *context);
    void *context;
};

static void list_row(struct row *row, void *context)
{
    struct listing *listing = context;
    struct key_record record;
    read_record(row, &record);
    listing->visit(&record, listing->context);
}

bool store_list_keys(struct store *store, struct page *page,
                     void (*visit)(const struct key_record *record, void *context), void *context,
                     struct error *err)
{
    return sql_select_page(store,
                           SQL("SELECT sequence, " COLUMNS
                               " FROM keys WHERE sequence < $1 ORDER BY sequence DESC",
                               sql_cursor(page)),
                           page, list_row, &(struct listing){visit, context}, err);
}
