#include "audit/search.h"

#include <string.h>

#include "audit/audit.h"
#include "audit/line.h"
#include "base/memory.h"

#define MAX_PAGE_BYTES (4 * MIB)

struct search {
    struct store *store;
    struct audit_filter filter;
    char *text;
    char *spelt; /* the text as a detail has it */
};

struct search *search_open(struct store *store, const struct caller *caller, struct audit_filter filter,
                           const char *text, struct error *err)
{
    AUTO(search) search = NEW(struct search);
    if (!caller_may(caller, PERMISSION_USE, err) || !(search->store = store_open_another(store, err)))
        return NULL;
    search->filter = filter;
    search->filter.project = caller_scope(caller);
    if (text) {
        json_auto_t *string = audit_text(text);
        AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        search->text = memory_copy(text, strlen(text));
        search->spelt = memory_copy(quoted + 1, strlen(quoted) - 2);
    }
    return TAKE(search);
}

void search_close(struct search *search)
{
    if (!search)
        return;
    store_close(search->store);
    free(search->text);
    free(search->spelt);
    free(search);
}

struct gathering {
    const struct search *search;
    struct buffer *lines;
    uint64_t room;
    uint64_t last;
    bool more;
};

static bool gather(const struct audit_row *row, void *context)
{
    struct gathering *gathering = context;
    const char *text = gathering->search->text;
    if (text && !strcasestr(row->detail, gathering->search->spelt) && !strcasestr(row->subject, text)
        && !strcasestr(row->agent, text) && !strcasestr(row->task, text))
        return true;
    gathering->more = gathering->room == 0 || gathering->lines->length > MAX_PAGE_BYTES;
    if (gathering->more)
        return false;
    line_put(gathering->lines, row);
    gathering->room--;
    gathering->last = row->sequence;
    return true;
}

bool search_next(struct search *search, uint64_t limit, struct buffer *lines, uint64_t *last,
                 struct error *err)
{
    struct audit_filter *filter = &search->filter;
    struct audit_link head = {0};
    struct gathering gathering = {search, lines, limit};
    if (!store_find_audit_head(search->store, &head, err)
        || !store_list_audit(search->store, filter, gather, &gathering, err))
        return false;
    *last = gathering.more ? gathering.last : 0;
    /* What did not match up to the head need never be read again. */
    if (filter->oldest_first)
        filter->after = *last ?: MAX(filter->after, MAX(head.sequence, gathering.last));
    else
        filter->before = *last ?: 1;
    return true;
}
