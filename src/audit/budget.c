#include "audit/budget.h"

#include "base/auto.h"
#include "base/clock.h"

bool budget_spend(struct budget *budget, uint64_t per_minute, json_t *detail)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    LOCKED(&lock);
    if (clock_now() >= budget->ends_at)
        *budget = (struct budget){0, budget->skipped, clock_after(60 * CLOCK_SECOND)};
    bool room = budget->used++ < per_minute;
    if (room && budget->skipped > 0)
        json_object_set_new(detail, "skipped_before", json_integer((json_int_t)budget->skipped));
    budget->skipped = room ? 0 : budget->skipped + 1;
    return room;
}
