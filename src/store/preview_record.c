#include "store/preview_record.h"

#include <stdio.h>

#include "base/clock.h"
#include "store/sql.h"

#define COLUMNS "id, sandbox_id, key_id, port, keep_host, token_hash, created_at, expires_at"
#define LIVE \
    " FROM previews WHERE expires_at > $1 " \
    "AND EXISTS (SELECT 1 FROM sandboxes s WHERE s.id = sandbox_id AND s.state <> 'stopped') "

bool store_put_preview(struct store *store, const struct preview_record *record, struct error *err)
{
    return sql_execute(store,
                       SQL("INSERT INTO previews (" COLUMNS ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8) "
                           "ON CONFLICT (id) DO UPDATE SET key_id = $3, token_hash = $6, expires_at = $8",
                           sql_id(ID_PREVIEW, record->id), sql_id(ID_SANDBOX, record->sandbox_id),
                           sql_text(record->key_id.text), sql_integer(record->port),
                           sql_integer(record->keep_host), sql_text(record->token_hash),
                           sql_integer(record->created_at), sql_integer(record->expires_at)),
                       err);
}

static bool read_record(struct row *row, void *context)
{
    struct preview_record *record = context;
    record->id = row_id(row, ID_PREVIEW);
    record->sandbox_id = row_id(row, ID_SANDBOX);
    row_copy_text(row, record->key_id.text);
    record->port = (uint16_t)row_integer(row);
    record->keep_host = row_integer(row);
    row_copy_text(row, record->token_hash);
    record->created_at = row_integer(row);
    record->expires_at = row_integer(row);
    return false;
}

bool store_find_preview(struct store *store, uint64_t id, struct preview_record *record, struct error *err)
{
    *record = (struct preview_record){0};
    return sql_select(store, SQL("SELECT " COLUMNS " FROM previews WHERE id = $1", sql_id(ID_PREVIEW, id)),
                      read_record, record, err);
}

bool store_remove_preview(struct store *store, uint64_t id, struct error *err)
{
    return sql_execute(store, SQL("DELETE FROM previews WHERE id = $1", sql_id(ID_PREVIEW, id)), err);
}

bool store_remove_expired_previews(struct store *store, int64_t before, struct error *err)
{
    return sql_execute(store, SQL("DELETE FROM previews WHERE expires_at < $1", sql_integer(before)), err);
}

bool store_count_previews(struct store *store, uint64_t sandbox_id, uint64_t *count, struct error *err)
{
    struct sql all = SQL("SELECT count(*)" LIVE, sql_integer(clock_wall()));
    struct sql own = SQL("SELECT count(*)" LIVE "AND sandbox_id = $2", sql_integer(clock_wall()),
                         sql_id(ID_SANDBOX, sandbox_id));
    return sql_select(store, sandbox_id ? own : all, row_read_integer, count, err);
}

struct listing {
    preview_visitor *visit;
    void *context;
    struct page *page;
    uint64_t found;
};

static bool list_row(struct row *row, void *context)
{
    struct listing *listing = context;
    uint64_t sequence = (uint64_t)row_integer(row);
    if (listing->found++ == listing->page->limit) {
        listing->page->cursor = sequence + 1;
        return false;
    }
    struct preview_record record;
    read_record(row, &record);
    listing->visit(&record, listing->context);
    return true;
}

bool store_list_previews(struct store *store, uint64_t sandbox_id, struct page *page, preview_visitor *visit,
                         void *context, struct error *err)
{
    struct sql sql =
        SQL("SELECT sequence, " COLUMNS LIVE "AND sandbox_id = $2 AND sequence < $3 ORDER BY sequence DESC",
            sql_integer(clock_wall()), sql_id(ID_SANDBOX, sandbox_id), sql_cursor(page));
    page->cursor = 0;
    return sql_select(store, sql, list_row, &(struct listing){visit, context, page}, err);
}
