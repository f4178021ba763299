#include "store/audit_record.h"

#include <stdio.h>

#include "store/sql.h"

#define COLUMNS \
    "sequence, at, type, project, key_id, sandbox_id, subject, agent, task, outcome, previous, hash, detail"

/* A statement for each index and order, since a plan is made before the values are known. */
#define SEARCH(filter, sandbox_test, order) \
    SQL("SELECT " COLUMNS " FROM audit WHERE " sandbox_test " AND sequence > $2 AND sequence < $3 " \
        "AND at >= $4 AND at < $5 AND ($6 IS NULL OR project = $6) " \
        "AND ($7 IS NULL OR type = $7 OR substr(type, 1, length($7) + 1) = $7 || '.') " \
        "AND ($8 IS NULL OR subject = $8) AND ($9 IS NULL OR key_id = $9) AND ($10 IS NULL OR agent = $10) " \
        "AND ($11 IS NULL OR task = $11) AND ($12 IS NULL OR outcome = $12) ORDER BY sequence " order, \
        sql_text((filter)->sandbox), sql_integer((filter)->after), \
        sql_integer((filter)->before ?: INT64_MAX), sql_integer((filter)->since ?: INT64_MIN), \
        sql_integer((filter)->until ?: INT64_MAX), sql_text((filter)->project), sql_text((filter)->type), \
        sql_text((filter)->subject), sql_text((filter)->key_id), sql_text((filter)->agent), \
        sql_text((filter)->task), sql_text((filter)->outcome))

bool store_add_audit(struct store *store, const struct audit_row *row, struct error *err)
{
    return sql_execute(
        store,
        SQL("INSERT INTO audit (" COLUMNS ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
            sql_integer(row->sequence), sql_integer(row->at), sql_text(row->type), sql_text(row->project),
            sql_text(row->key_id), sql_text(row->sandbox), sql_text(row->subject), sql_text(row->agent),
            sql_text(row->task), sql_text(row->outcome), sql_text(row->previous), sql_text(row->hash),
            sql_text(row->detail)),
        err);
}

static bool read_link(struct row *row, void *context)
{
    struct audit_link *link = context;
    link->sequence = (uint64_t)row_integer(row);
    row_copy_text(row, link->hash);
    return false;
}

bool store_find_audit_head(struct store *store, struct audit_link *head, struct error *err)
{
    return sql_select(store, SQL("SELECT sequence, hash FROM audit ORDER BY sequence DESC LIMIT 1"),
                      read_link, head, err);
}

struct listing {
    bool (*visit_record)(const struct audit_row *row, void *context);
    void (*visit_count)(const struct outcome_count *count, void *context);
    void *context;
};

static bool read_record(struct row *row, void *context)
{
    struct listing *listing = context;
    struct audit_row record = {.sequence = (uint64_t)row_integer(row)};
    record.at = row_integer(row);
    const char **texts[] = {&record.type,     &record.project, &record.key_id, &record.sandbox,
                            &record.subject,  &record.agent,   &record.task,   &record.outcome,
                            &record.previous, &record.hash,    &record.detail};
    /* An edit that hides a record from the filters must spoil its hash too. */
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = row_exact_text(row) ?: "(damaged)";
    return listing->visit_record(&record, listing->context);
}

bool store_list_audit(struct store *store, const struct audit_filter *filter,
                      bool (*visit)(const struct audit_row *row, void *context), void *context,
                      struct error *err)
{
    const struct sql searches[2][2] = {
        {SEARCH(filter, "$1 IS NULL", "DESC"), SEARCH(filter, "$1 IS NULL", "ASC")},
        {SEARCH(filter, "sandbox_id = $1", "DESC"), SEARCH(filter, "sandbox_id = $1", "ASC")},
    };
    return sql_select(store, searches[filter->sandbox != NULL][filter->oldest_first], read_record,
                      &(struct listing){visit, NULL, context}, err);
}

bool store_remove_audit(struct store *store, uint64_t through, struct error *err)
{
    return sql_execute(store, SQL("DELETE FROM audit WHERE sequence <= $1", sql_integer(through)), err);
}

static bool note_any(struct row *row, void *any)
{
    (void)row;
    return *(bool *)any = true;
}

#define OLD_SANDBOXES \
    "(SELECT id FROM (SELECT id, sequence, stopped_at FROM sandboxes WHERE state = 'stopped' ORDER BY " \
    "sequence " \
    "LIMIT 2000) AS oldest WHERE stopped_at < $1 ORDER BY sequence LIMIT 20)"

static bool prune_sandboxes(struct store *store, int64_t time, bool *more, struct error *err)
{
    return sql_execute(store, SQL("DELETE FROM grants WHERE subject IN " OLD_SANDBOXES, sql_integer(time)),
                       err)
           && sql_execute(
               store, SQL("DELETE FROM traffic WHERE sandbox_id IN " OLD_SANDBOXES, sql_integer(time)), err)
           && sql_select(
               store,
               SQL("DELETE FROM sandboxes WHERE id IN " OLD_SANDBOXES " RETURNING 1", sql_integer(time)),
               note_any, more, err);
}

/* Each looks only at its table's oldest rows. Commands go first, so that no sandbox takes many with it. */
bool store_prune_history(struct store *store, int64_t time, bool *more, struct error *err)
{
    *more = false;
    return sql_select(store,
                      SQL("DELETE FROM commands WHERE sequence IN (SELECT sequence FROM (SELECT sequence, "
                          "started_at FROM commands WHERE running = 0 ORDER BY sequence LIMIT 500) AS oldest "
                          "WHERE started_at < $1) RETURNING 1",
                          sql_integer(time)),
                      note_any, more, err)
           && (*more || prune_sandboxes(store, time, more, err));
}

bool store_add_outcome(struct store *store, const struct outcome_count *count, struct error *err)
{
    return sql_execute(store,
                       SQL("INSERT INTO outcomes VALUES ($1, $2, $3, $4, coalesce($5, ''), $6) "
                           "ON CONFLICT (hour, project, image, outcome, module) "
                           "DO UPDATE SET count = outcomes.count + $6",
                           sql_integer(count->hour), sql_text(count->project), sql_text(count->image),
                           sql_text(count->outcome), sql_text(count->module), sql_integer(count->count)),
                       err);
}

static bool read_count(struct row *row, void *context)
{
    struct listing *listing = context;
    struct outcome_count count = {.hour = row_integer(row)};
    count.project = row_text(row);
    count.image = row_text(row);
    count.outcome = row_text(row);
    count.module = row_text(row);
    count.count = row_integer(row);
    listing->visit_count(&count, listing->context);
    return true;
}

bool store_list_outcomes(struct store *store, const struct outcome_count *like,
                         void (*visit)(const struct outcome_count *count, void *context), void *context,
                         struct error *err)
{
    return sql_select(
        store,
        SQL("SELECT hour, project, image, outcome, module, count FROM outcomes WHERE hour >= $1 "
            "AND ($2 IS NULL OR project = $2) AND ($3 IS NULL OR image = $3)",
            sql_integer(like->hour), sql_text(like->project), sql_text(like->image)),
        read_count, &(struct listing){NULL, visit, context}, err);
}
