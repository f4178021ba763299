#include "store/secret_record.h"

#include "store/sql.h"

#define COLUMNS "project, name, hosts, sealed, key_id, created_at, updated_at"

bool store_put_secret(struct store *store, const struct secret_record *record, struct error *err)
{
    return sql_execute(store,
                       SQL("INSERT INTO secrets (" COLUMNS
                           ") VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (project, name) "
                           "DO UPDATE SET hosts = $3, sealed = $4, key_id = $5, updated_at = $7",
                           sql_text(record->project), sql_text(record->name), sql_json(record->hosts),
                           sql_bytes(record->sealed), sql_text(record->key_id),
                           sql_integer(record->created_at), sql_integer(record->updated_at)),
                       err);
}

bool store_delete_secret(struct store *store, const char *project, const char *name, struct error *err)
{
    return sql_execute(
        store, SQL("DELETE FROM secrets WHERE project = $1 AND name = $2", sql_text(project), sql_text(name)),
        err);
}

struct listing {
    struct page *page;
    struct secret_visitor visitor;
    uint64_t found;
};

static bool list_row(struct row *row, void *context)
{
    struct listing *listing = context;
    if (!row_is_on_page(row, listing->page, &listing->found))
        return false;
    struct secret_record record = {row_text(row)};
    record.name = row_text(row);
    record.hosts = row_json(row);
    record.sealed = row_bytes(row);
    record.key_id = row_text(row);
    record.created_at = row_integer(row);
    record.updated_at = row_integer(row);
    if (listing->visitor.visit)
        listing->visitor.visit(&record, listing->visitor.context);
    json_decref(record.hosts);
    return true;
}

bool store_find_secret(struct store *store, const char *project, const char *name,
                       struct secret_visitor visitor, struct error *err)
{
    struct listing listing = {&(struct page){.limit = 1}, visitor};
    if (!sql_select(store,
                    SQL("SELECT sequence, " COLUMNS " FROM secrets WHERE project = $1 AND name = $2",
                        sql_text(project), sql_text(name)),
                    list_row, &listing, err))
        return false;
    if (listing.found > 0)
        return true;
    error_fill(err, ERROR_NOT_FOUND, "There is no secret %.128s", name);
    return error_hint(err, "`sandpen secret ls` lists them, and `sandpen secret set` makes one.");
}

bool store_list_secrets(struct store *store, const char *project, struct page *page,
                        struct secret_visitor visitor, struct error *err)
{
    struct sql sql =
        SQL("SELECT sequence, " COLUMNS
            " FROM secrets WHERE sequence < $1 AND project = COALESCE($2, project) ORDER BY sequence DESC",
            sql_cursor(page), sql_text(project));
    page->cursor = 0;
    return sql_select(store, sql, list_row, &(struct listing){page, visitor}, err);
}

bool store_count_secrets(struct store *store, const char *project, uint64_t *count, struct error *err)
{
    return sql_select(store, SQL("SELECT count(*) FROM secrets WHERE project = $1", sql_text(project)),
                      row_read_integer, count, err);
}
