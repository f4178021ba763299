#include "store/answer_record.h"

#include "base/clock.h"
#include "store/sql.h"

#define KEPT_MS (86400 * CLOCK_SECOND)

static bool read_record(struct row *row, void *context)
{
    struct answer_record *record = context;
    row_copy_text(row, record->request);
    record->server = row_integer(row);
    record->status = (int)row_integer(row);
    struct bytes body = row_bytes(row);
    buffer_put(&record->body, body.data, body.length);
    return false;
}

static bool claim(struct store *store, const char *name, const char *request, int64_t server,
                  struct answer_record *earlier, struct error *err)
{
    int64_t now = clock_wall();
    if (!sql_execute(store, SQL("DELETE FROM answers WHERE created_at < $1", sql_integer(now - KEPT_MS)), err)
        || !sql_select(
            store, SQL("SELECT request, server, status, body FROM answers WHERE name = $1", sql_text(name)),
            read_record, earlier, err))
        return false;
    return earlier->request[0]
           || sql_execute(
               store,
               SQL("INSERT INTO answers (name, request, server, created_at) VALUES ($1, $2, $3, $4)",
                   sql_text(name), sql_text(request), sql_integer(server), sql_integer(now)),
               err);
}

bool store_claim_answer(struct store *store, const char *name, const char *request, int64_t server,
                        bool *claimed, struct answer_record *earlier, struct error *err)
{
    *earlier = (struct answer_record){0};
    if (!store_begin(store, err) || !store_end(store, claim(store, name, request, server, earlier, err), err))
        return false;
    *claimed = !earlier->request[0];
    return true;
}

bool store_keep_answer(struct store *store, const char *name, int status, struct bytes body,
                       struct error *err)
{
    return sql_execute(store,
                       SQL("UPDATE answers SET status = $2, body = $3 WHERE name = $1", sql_text(name),
                           sql_integer(status), sql_bytes(body)),
                       err);
}

bool store_drop_answer(struct store *store, const char *name, struct error *err)
{
    return sql_execute(store, SQL("DELETE FROM answers WHERE name = $1", sql_text(name)), err);
}
