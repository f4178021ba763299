#include "store/group_record.h"

#include "store/sql.h"

#define COLUMNS "id, project, handle, key_id, name, created_at, updated_at"

bool store_put_group(struct store *store, const struct group_record *record, struct error *err)
{
    return sql_execute(store,
                       SQL("INSERT INTO chat_groups (" COLUMNS
                           ", sealed) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) "
                           "ON CONFLICT (id) DO UPDATE SET handle = $3, key_id = $4, name = $5, updated_at = "
                           "$7, sealed = $8",
                           sql_text(record->id), sql_text(record->project), sql_text(record->handle),
                           sql_text(record->key_id), sql_text(record->name), sql_integer(record->created_at),
                           sql_integer(record->updated_at), sql_bytes(record->sealed)),
                       err);
}

bool store_delete_group(struct store *store, const char *id, struct error *err)
{
    return sql_execute(store, SQL("DELETE FROM chat_groups WHERE id = $1", sql_text(id)), err);
}

static void visit_row(struct row *row, void *context)
{
    const struct group_visitor *visitor = context;
    struct group_record record = {row_text(row)};
    record.project = row_text(row);
    record.handle = row_text(row);
    record.key_id = row_text(row);
    record.name = row_text(row);
    record.created_at = row_integer(row);
    record.updated_at = row_integer(row);
    visitor->visit(&record, visitor->context);
}

bool store_find_group(struct store *store, const char *id, struct group_visitor visitor, struct error *err)
{
    return sql_select_page(store,
                           SQL("SELECT sequence, " COLUMNS " FROM chat_groups WHERE id = $1", sql_text(id)),
                           &(struct page){.limit = 1}, visit_row, &visitor, err);
}

bool store_find_group_named(struct store *store, const char *project, const char *handle,
                            struct group_visitor visitor, struct error *err)
{
    return sql_select_page(store,
                           SQL("SELECT sequence, " COLUMNS
                               " FROM chat_groups WHERE project = $1 AND handle = $2",
                               sql_text(project), sql_text(handle)),
                           &(struct page){.limit = 1}, visit_row, &visitor, err);
}

bool store_read_group(struct store *store, const char *id, struct buffer *sealed, struct error *err)
{
    return sql_select(store, SQL("SELECT sealed FROM chat_groups WHERE id = $1", sql_text(id)),
                      row_read_bytes, sealed, err);
}

bool store_list_groups(struct store *store, const char *prefix, const char *project, struct page *page,
                       struct group_visitor visitor, struct error *err)
{
    return sql_select_page(store,
                           SQL("SELECT sequence, " COLUMNS
                               " FROM chat_groups WHERE sequence < $1 AND id LIKE $2 || '%' "
                               "AND project = COALESCE($3, project) ORDER BY sequence DESC",
                               sql_cursor(page), sql_text(prefix), sql_text(project)),
                           page, visit_row, &visitor, err);
}

bool store_count_groups(struct store *store, const char *project, int64_t *count, struct error *err)
{
    return sql_select(store, SQL("SELECT count(*) FROM chat_groups WHERE project = $1", sql_text(project)),
                      row_read_integer, count, err);
}

bool store_read_allowance(struct store *store, struct allowance allowance, int64_t *used, struct error *err)
{
    *used = 0;
    return sql_select(store,
                      SQL("SELECT used FROM allowances WHERE agent_id = $1 AND what = $2 AND period >= $3",
                          sql_text(allowance.agent_id), sql_text(allowance.what),
                          sql_integer(allowance.period)),
                      row_read_integer, used, err);
}

bool store_use_allowance(struct store *store, struct allowance allowance, int64_t amount, struct error *err)
{
    return sql_execute(
        store,
        SQL("INSERT INTO allowances SELECT id, $2, $3, $4 FROM chat_groups WHERE id = $1 "
            "ON CONFLICT (agent_id, what) DO UPDATE SET "
            "used = $4 + CASE WHEN allowances.period = $3 THEN allowances.used ELSE 0 END, period = $3 "
            "WHERE allowances.period <= $3",
            sql_text(allowance.agent_id), sql_text(allowance.what), sql_integer(allowance.period),
            sql_integer(amount)),
        err);
}

bool store_put_skill(struct store *store, const char *agent_id, const char *name, struct bytes sealed,
                     struct error *err)
{
    return sql_execute(
        store,
        SQL("INSERT INTO skills VALUES ($1, $2, $3) ON CONFLICT (agent_id, name) DO UPDATE SET sealed = $3",
            sql_text(agent_id), sql_text(name), sql_bytes(sealed)),
        err);
}

bool store_delete_skill(struct store *store, const char *agent_id, const char *name, struct error *err)
{
    return sql_execute(
        store,
        SQL("DELETE FROM skills WHERE agent_id = $1 AND name = $2", sql_text(agent_id), sql_text(name)), err);
}

bool store_read_skill(struct store *store, const char *agent_id, const char *name, struct buffer *sealed,
                      struct error *err)
{
    return sql_select(store,
                      SQL("SELECT sealed FROM skills WHERE agent_id = $1 AND name = $2", sql_text(agent_id),
                          sql_text(name)),
                      row_read_bytes, sealed, err);
}
