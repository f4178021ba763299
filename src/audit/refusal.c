#include "audit/refusal.h"

#include <string.h>

#include "audit/audit.h"
#include "base/clock.h"
#include "base/memory.h"

#define WINDOW_MS (60 * CLOCK_SECOND)
#define MAX_PATH 256
#define SANDBOX_PATH "/sandboxes/"

static const bool refusals[ERROR_CODE_COUNT] = {
    [ERROR_UNAUTHORIZED] = true,  [ERROR_SETUP_REQUIRED] = true,    [ERROR_FORBIDDEN] = true,
    [ERROR_READ_ONLY_KEY] = true, [ERROR_MAX_COST_EXCEEDED] = true, [ERROR_SPENDING_LIMIT_REACHED] = true,
    [ERROR_NO_CAPACITY] = true,   [ERROR_TOO_MANY_REQUESTS] = true, [ERROR_ISOLATION_UNAVAILABLE] = true,
};

/* Strangers have a budget of their own, so they cannot crowd out the refusals of keys. */
static struct budget {
    uint64_t most; /* in a window */
    uint64_t used;
    uint64_t skipped;
    int64_t ends_at;
} budgets[] = {{60}, {600}};

static bool spend(struct budget *budget, uint64_t *skipped)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    LOCKED(&lock);
    if (clock_now() >= budget->ends_at)
        *budget = (struct budget){budget->most, 0, budget->skipped, clock_after(WINDOW_MS)};
    bool room = budget->used++ < budget->most;
    *skipped = budget->skipped;
    budget->skipped = room ? 0 : budget->skipped + 1;
    return room;
}

static uint64_t sandbox_in(const char *path)
{
    const char *rest = strstr(path, SANDBOX_PATH);
    if (!rest)
        return 0;
    rest += strlen(SANDBOX_PATH);
    AUTO_FREE char *word = memory_copy(rest, strcspn(rest, "/"));
    uint64_t id;
    return id_parse(ID_SANDBOX, word, &id) ? id : 0;
}

void refusal_note(struct store *store, const struct caller *caller, const char *method, const char *path,
                  const struct error *failure)
{
    uint64_t skipped;
    if (!refusals[failure->code] || !spend(&budgets[*caller->key_id.text != '\0'], &skipped))
        return;
    json_t *detail = json_pack("{s:o, s:o, s:o}", "method", audit_text(method), "path",
                               audit_bytes((struct bytes){(const uint8_t *)path, strnlen(path, MAX_PATH)}),
                               "message", audit_text(failure->message));
    if (skipped > 0)
        json_object_set_new(detail, "skipped_before", json_integer((json_int_t)skipped));
    audit_note(store, &(struct audit_event){"request.refused", caller->project.text, sandbox_in(path),
                                            error_code_name(failure->code), .detail = detail});
}
