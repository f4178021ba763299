#include "store/grant_record.h"

#include <stdio.h>

#include "store/sql.h"

#define SELECT "SELECT g.id, g.subject, g.key_hash FROM grants g "

static bool read_record(struct row *row, void *context)
{
    struct grant_record *record = context;
    record->id = row_id(row, ID_GRANT);
    row_copy_text(row, record->subject.text);
    row_copy_text(row, record->key_hash);
    return false;
}

bool store_add_grant(struct store *store, struct grant_record *record, struct error *err)
{
    struct grant_record wanted = *record;
    return sql_execute(store,
                       SQL("INSERT INTO grants (id, subject, key_hash) VALUES ($1, $2, $3) "
                           "ON CONFLICT (subject, key_hash) DO NOTHING",
                           sql_id(ID_GRANT, wanted.id), sql_text(wanted.subject.text),
                           sql_text(wanted.key_hash)),
                       err)
           && sql_select(store,
                         SQL(SELECT "WHERE subject = $1 AND key_hash = $2", sql_text(wanted.subject.text),
                             sql_text(wanted.key_hash)),
                         read_record, record, err);
}

bool store_find_grant(struct store *store, uint64_t id, struct grant_record *record, struct error *err)
{
    *record = (struct grant_record){0};
    return sql_select(store, SQL(SELECT "WHERE id = $1", sql_id(ID_GRANT, id)), read_record, record, err);
}

struct listing {
    grant_visitor *visit;
    void *context;
};

static bool list_row(struct row *row, void *context)
{
    const struct listing *listing = context;
    struct grant_record record;
    read_record(row, &record);
    listing->visit(&record, listing->context);
    return true;
}

bool store_visit_live_grants(struct store *store, grant_visitor *visit, void *context, struct error *err)
{
    return sql_select(store,
                      SQL(SELECT "WHERE subject IN (SELECT id FROM sandboxes WHERE state <> 'stopped')"),
                      list_row, &(struct listing){visit, context}, err);
}

bool store_add_traffic(struct store *store, uint64_t sandbox_id, const struct traffic_record *record,
                       struct error *err)
{
    return sql_execute(store,
                       SQL("INSERT INTO traffic (sandbox_id, audience, wakes, mask) VALUES ($1, $2, $3, $4)",
                           sql_id(ID_SANDBOX, sandbox_id), sql_integer(record->audience),
                           sql_integer(record->wakes), sql_text(record->mask)),
                       err);
}

static bool read_traffic(struct row *row, void *context)
{
    struct traffic_record *record = context;
    record->audience = (enum audience)row_integer(row);
    record->wakes = row_integer(row);
    row_copy_text(row, record->mask);
    return false;
}

bool store_find_traffic(struct store *store, uint64_t sandbox_id, struct traffic_record *record,
                        struct error *err)
{
    *record = (struct traffic_record){0};
    return sql_select(store,
                      SQL("SELECT audience, wakes, mask FROM traffic WHERE sandbox_id = $1",
                          sql_id(ID_SANDBOX, sandbox_id)),
                      read_traffic, record, err);
}
