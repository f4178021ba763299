#include "store/command_record.h"

#include "store/sql.h"

#define MAX_PAGE_BYTES (8 * MIB)
#define SELECT \
    "SELECT sequence, length(source), id, sandbox_id, key_id, source, cwd, user_name, background, pty, " \
    "pid, " \
    "running, started_at, coalesce(exit_code, -1), coalesce(duration_ms, -1), outcome, limit_hit, context " \
    "FROM commands WHERE sandbox_id = $1 "

bool store_add_command(struct store *store, const struct command_record *record, struct error *err)
{
    return sql_execute(
        store,
        SQL("INSERT INTO commands (id, sandbox_id, key_id, source, cwd, user_name, background, "
            "pty, running, started_at, context) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 1, $9, $10)",
            sql_id(ID_COMMAND, record->id), sql_id(ID_SANDBOX, record->sandbox_id), sql_text(record->key_id),
            sql_json(record->source), sql_text(record->cwd), sql_text(record->user),
            sql_integer(record->background), sql_integer(record->pty), sql_integer(record->started_at),
            sql_text(record->context)),
        err);
}

bool store_set_command_pid(struct store *store, uint64_t sandbox_id, uint64_t id, uint32_t pid,
                           struct error *err)
{
    return sql_execute(store,
                       SQL("UPDATE commands SET pid = $2 WHERE id = $1 AND sandbox_id = $3",
                           sql_id(ID_COMMAND, id), sql_integer(pid), sql_id(ID_SANDBOX, sandbox_id)),
                       err);
}

bool store_end_command(struct store *store, uint64_t sandbox_id, uint64_t id,
                       const struct command_ending *ending, struct error *err)
{
    return sql_execute(store,
                       SQL("UPDATE commands SET running = 0, exit_code = $2, duration_ms = $3, outcome = $4, "
                           "limit_hit = $5 WHERE id = $1 AND sandbox_id = $6",
                           sql_id(ID_COMMAND, id), sql_integer_if(ending->exit_code >= 0, ending->exit_code),
                           sql_integer_if(ending->duration_ms >= 0, ending->duration_ms),
                           sql_text(ending->outcome), sql_text(ending->limit),
                           sql_id(ID_SANDBOX, sandbox_id)),
                       err);
}

bool store_abandon_commands(struct store *store, uint64_t sandbox_id, bool background_too, struct error *err)
{
    return sql_execute(store,
                       SQL("UPDATE commands SET running = 0, outcome = 'failed' "
                           "WHERE sandbox_id = $1 AND running = 1 AND background <= $2",
                           sql_id(ID_SANDBOX, sandbox_id), sql_integer(background_too)),
                       err);
}

struct listing {
    struct command_visitor visitor;
    struct page *page;
    uint64_t found;
    size_t bytes;
};

static bool list_row(struct row *row, void *context)
{
    struct listing *listing = context;
    uint64_t sequence = (uint64_t)row_integer(row);
    if (listing->found == listing->page->limit || listing->bytes > MAX_PAGE_BYTES) {
        listing->page->cursor = sequence + 1;
        return false;
    }
    listing->found++;
    listing->bytes += (size_t)row_integer(row);

    struct command_record record = {.id = row_id(row, ID_COMMAND)};
    record.sandbox_id = row_id(row, ID_SANDBOX);
    record.key_id = row_text(row);
    record.source = row_json(row);
    record.cwd = row_text(row);
    record.user = row_text(row);
    record.background = row_integer(row);
    record.pty = row_integer(row);
    record.pid = (uint32_t)row_integer(row);
    record.running = row_integer(row);
    record.started_at = row_integer(row);
    record.ending.exit_code = (int)row_integer(row);
    record.ending.duration_ms = row_integer(row);
    row_copy_text(row, record.ending.outcome);
    row_copy_text(row, record.ending.limit);
    record.context = row_text(row);
    listing->visitor.visit(&record, listing->visitor.context);
    json_decref(record.source);
    return true;
}

bool store_find_command(struct store *store, uint64_t sandbox_id, uint64_t id, struct command_visitor visitor,
                        struct error *err)
{
    struct listing listing = {visitor, &(struct page){.limit = 1}};
    if (!sql_select(store, SQL(SELECT "AND id = $2", sql_id(ID_SANDBOX, sandbox_id), sql_id(ID_COMMAND, id)),
                    list_row, &listing, err))
        return false;
    return listing.found > 0
           || error_set(err, ERROR_NOT_FOUND, "This sandbox has no process %s", id_text(ID_COMMAND, id).text);
}

bool store_list_commands(struct store *store, uint64_t sandbox_id, bool running_only, struct page *page,
                         struct command_visitor visitor, struct error *err)
{
    struct sql all = SQL(SELECT "AND sequence < $2 ORDER BY sequence DESC", sql_id(ID_SANDBOX, sandbox_id),
                         sql_cursor(page));
    struct sql running =
        SQL(SELECT "AND running = 1 AND context IS NULL AND sequence < $2 ORDER BY sequence DESC",
            sql_id(ID_SANDBOX, sandbox_id), sql_cursor(page));
    page->cursor = 0;
    return sql_select(store, running_only ? running : all, list_row, &(struct listing){visitor, page}, err);
}
