#include "store/project_record.h"

#include <sys/param.h>

#include "store/sql.h"

bool store_add_project(struct store *store, const char *name, struct error *err)
{
    return sql_execute(
        store, SQL("INSERT INTO projects (name) VALUES ($1) ON CONFLICT (name) DO NOTHING", sql_text(name)),
        err);
}

bool store_put_project(struct store *store, const struct project_record *record, struct error *err)
{
    return sql_execute(store,
                       SQL("INSERT INTO projects (name, free_ms) VALUES ($1, $2) "
                           "ON CONFLICT (name) DO UPDATE SET free_ms = $2",
                           sql_text(record->name.text), sql_integer(record->free_ms)),
                       err);
}

/* The first update only locks the row. */
bool store_take_free_time(struct store *store, const char *name, int64_t wanted_ms, int64_t *taken_ms,
                          struct error *err)
{
    int64_t left = 0;
    if (!sql_select(store,
                    SQL("UPDATE projects SET free_ms = free_ms WHERE name = $1 AND free_ms > 0 "
                        "RETURNING free_ms",
                        sql_text(name)),
                    row_read_integer, &left, err))
        return false;
    *taken_ms = MIN(left, wanted_ms);
    return *taken_ms == 0
           || sql_execute(store,
                          SQL("UPDATE projects SET free_ms = free_ms - $2 WHERE name = $1", sql_text(name),
                              sql_integer(*taken_ms)),
                          err);
}

struct listing {
    void (*visit)(const struct project_record *record, void *context);
    void *context;
};

static void list_row(struct row *row, void *context)
{
    struct listing *listing = context;
    struct project_record record;
    row_copy_text(row, record.name.text);
    record.free_ms = row_integer(row);
    listing->visit(&record, listing->context);
}

bool store_list_projects(struct store *store, const char *only, struct page *page,
                         void (*visit)(const struct project_record *record, void *context), void *context,
                         struct error *err)
{
    return sql_select_page(store,
                           SQL("SELECT sequence, name, free_ms FROM projects "
                               "WHERE sequence < $1 AND name = COALESCE($2, name) ORDER BY sequence DESC",
                               sql_cursor(page), sql_text(only)),
                           page, list_row, &(struct listing){visit, context}, err);
}
