#include "store/approval_record.h"

#include <stdio.h>

#include "store/conversation_record.h"
#include "store/sql.h"

#define COLUMNS \
    "id, project, kind, state, key_id, prompted_by, agent_id, conversation_id, sandbox_id, untrusted, " \
    "created_at, expires_at, decided_at, decided_by, sealed_summary, sealed_note"

void approval_record_clear(struct approval_record *record)
{
    buffer_free(&record->sealed_summary);
    buffer_free(&record->sealed_note);
    buffer_free(&record->sealed_change);
}

bool store_add_approval(struct store *store, const struct approval_record *record, struct error *err)
{
    return sql_execute(
        store,
        SQL("INSERT INTO approvals (" COLUMNS ", sealed_change) "
            "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, NULL, NULL, $13, NULL, $14)",
            sql_id(ID_APPROVAL, record->id), sql_text(record->project.text), sql_text(record->kind),
            sql_text(record->state), sql_text(record->key_id.text), sql_text(record->prompted_by.text),
            sql_text(record->agent_id.text), sql_id_or_null(ID_CONVERSATION, record->conversation_id),
            sql_id_or_null(ID_SANDBOX, record->sandbox_id), sql_integer(record->untrusted),
            sql_integer(record->created_at), sql_integer(record->expires_at),
            sql_bytes(buffer_bytes(&record->sealed_summary)),
            sql_bytes(buffer_bytes(&record->sealed_change))),
        err);
}

bool store_update_approval(struct store *store, const struct approval_record *record, struct error *err)
{
    return sql_execute(store,
                       SQL("UPDATE approvals SET state = $2, decided_at = $3, decided_by = $4, sealed_note = "
                           "$5 WHERE id = $1",
                           sql_id(ID_APPROVAL, record->id), sql_text(record->state),
                           sql_integer(record->decided_at), sql_text(record->decided_by.text),
                           sql_bytes(buffer_bytes(&record->sealed_note))),
                       err);
}

static void read_record(struct row *row, struct approval_record *record)
{
    record->id = row_id(row, ID_APPROVAL);
    row_copy_text(row, record->project.text);
    row_copy_text(row, record->kind);
    row_copy_text(row, record->state);
    row_copy_text(row, record->key_id.text);
    row_copy_text(row, record->prompted_by.text);
    row_copy_text(row, record->agent_id.text);
    record->conversation_id = row_id(row, ID_CONVERSATION);
    record->sandbox_id = row_id(row, ID_SANDBOX);
    record->untrusted = row_integer(row);
    record->created_at = row_integer(row);
    record->expires_at = row_integer(row);
    record->decided_at = row_integer(row);
    row_copy_text(row, record->decided_by.text);
    row_read_bytes(row, &record->sealed_summary);
    row_read_bytes(row, &record->sealed_note);
}

static bool read_whole(struct row *row, void *context)
{
    struct approval_record *record = context;
    read_record(row, record);
    return row_read_bytes(row, &record->sealed_change);
}

bool store_find_approval(struct store *store, uint64_t id, struct approval_record *record, struct error *err)
{
    return sql_select(
        store, SQL("SELECT " COLUMNS ", sealed_change FROM approvals WHERE id = $1", sql_id(ID_APPROVAL, id)),
        read_whole, record, err);
}

struct listing {
    void (*visit)(const struct approval_record *record, void *context);
    void *context;
};

static void list_row(struct row *row, void *context)
{
    const struct listing *listing = context;
    AUTO_APPROVAL_RECORD record = {0};
    read_record(row, &record);
    listing->visit(&record, listing->context);
}

bool store_list_approvals(struct store *store, const char *project, const char *state, struct page *page,
                          void (*visit)(const struct approval_record *record, void *context), void *context,
                          struct error *err)
{
    return sql_select_page(store,
                           SQL("SELECT sequence, " COLUMNS
                               " FROM approvals WHERE sequence < $1 AND project = COALESCE($2, project) "
                               "AND state = COALESCE($3, state) ORDER BY sequence DESC",
                               sql_cursor(page), sql_text(project), sql_text(state)),
                           page, list_row, &(struct listing){visit, context}, err);
}

bool store_count_pending(struct store *store, const char *project, uint64_t conversation_id, int64_t *count,
                         struct error *err)
{
    return sql_select(store,
                      SQL("SELECT count(*) FROM approvals WHERE state = 'pending' AND project = $1 "
                          "AND COALESCE(conversation_id, '') = COALESCE($2, conversation_id, '')",
                          sql_text(project), sql_id_or_null(ID_CONVERSATION, conversation_id)),
                      row_read_integer, count, err);
}

static bool read_id(struct row *row, void *id)
{
    *(uint64_t *)id = row_id(row, ID_APPROVAL);
    return false;
}

bool store_find_overdue(struct store *store, int64_t now, uint64_t *id, struct error *err)
{
    *id = 0;
    return sql_select(store,
                      SQL("SELECT id FROM approvals WHERE state = 'pending' AND expires_at <= $1 LIMIT 1",
                          sql_integer(now)),
                      read_id, id, err);
}

bool store_prune_approvals(struct store *store, int64_t time, struct error *err)
{
    return sql_execute(store,
                       SQL("DELETE FROM approvals WHERE sequence IN (SELECT sequence FROM approvals WHERE "
                           "decided_at < $1 LIMIT 1000)",
                           sql_integer(time)),
                       err);
}
