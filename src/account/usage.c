#include "account/usage.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "account/meter.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

struct tally {
    const struct usage_query *query;
    struct usage_report *report;
    json_t *places; /* in the report, by all that tells groups apart */
    bool overflowed;
};

static void add_amounts(struct amounts *sum, const struct amounts *more)
{
    sum->cost_micros += more->cost_micros;
    sum->running_ms += more->running_ms;
    sum->cpu_us += more->cpu_us;
    sum->free_ms += more->free_ms;
}

static struct usage_group *find_group(struct tally *tally, const struct charge *kind, const char *label)
{
    struct usage_report *report = tally->report;
    AUTO_FREE char *name =
        memory_format("%" PRId64 " %" PRIx64 " %s %s %s%s", kind->day, kind->sandbox, kind->key_id.text,
                      kind->project.text, label ? "=" : "", label ?: "");
    const json_t *place = json_object_get(tally->places, name);
    if (place)
        return &report->groups[json_integer_value(place)];
    if (report->count == USAGE_MAX_GROUPS)
        return NULL;
    json_object_set_new_nocheck(tally->places, name, json_integer((json_int_t)report->count));
    report->groups[report->count] =
        (struct usage_group){*kind, .label = label ? memory_format("%s", label) : NULL};
    return &report->groups[report->count++];
}

static void add_charge(const struct charge *charge, const char *key_name, const char *labels, void *context)
{
    struct tally *tally = context;
    const struct usage_query *query = tally->query;
    struct charge kind = {
        .day = query->by_day ? charge->day : 0,
        .sandbox = query->by_sandbox ? charge->sandbox : 0,
        .key_id = query->by_key ? charge->key_id : (struct id_text){""},
        .project = query->by_project ? charge->project : (struct project_name){""},
    };
    json_auto_t *parsed = query->by_label ? json_loads(labels, 0, NULL) : NULL;
    struct usage_group *group =
        find_group(tally, &kind, json_string_value(json_object_get(parsed, query->by_label)));
    if (!group) {
        tally->overflowed = true;
        return;
    }
    if (query->by_key)
        snprintf(group->key_name, sizeof(group->key_name), "%s", key_name);
    add_amounts(&group->sum.amounts, &charge->amounts);
    add_amounts(&tally->report->total, &charge->amounts);
}

static int compare_groups(const void *left, const void *right)
{
    const struct charge *a = &((const struct usage_group *)left)->sum;
    const struct charge *b = &((const struct usage_group *)right)->sum;
    int64_t difference = (a->day - b->day) ?: b->amounts.cost_micros - a->amounts.cost_micros;
    return (difference > 0) - (difference < 0);
}

bool usage_read(struct store *store, const struct caller *caller, const struct usage_query *query,
                struct usage_report *report, struct error *err)
{
    if (!caller_may(caller, PERMISSION_SEE, err))
        return false;
    if (query->first_day > query->last_day)
        return error_set(err, ERROR_INVALID_REQUEST, "since is after until");

    json_auto_t *places = json_object();
    struct tally tally = {query, report, places};
    report->groups = memory_resize(NULL, USAGE_MAX_GROUPS, sizeof(*report->groups));
    if (!store_list_charges(store, query->first_day, query->last_day, caller_scope(caller),
                            (struct charge_visitor){add_charge, &tally}, err))
        return false;
    if (tally.overflowed) {
        error_fill(err, ERROR_TOO_LARGE, "The report would have over %d rows", USAGE_MAX_GROUPS);
        return error_hint(err, "Ask for fewer days, or group by less.");
    }
    qsort(report->groups, report->count, sizeof(*report->groups), compare_groups);
    return true;
}

void usage_report_free(struct usage_report *report)
{
    for (size_t i = 0; i < report->count; i++)
        free(report->groups[i].label);
    free(report->groups);
}

struct day_text usage_day_text(int64_t day)
{
    char time[CLOCK_TEXT_SIZE];
    struct day_text date = {0};
    memcpy(date.text, clock_format(day * METER_DAY_MS, time), sizeof(date.text) - 1);
    return date;
}

/* Writing it back refuses what strptime lets through, such as 30 February. */
bool usage_parse_day(const char *text, int64_t *day)
{
    struct tm parts = {0};
    if (!strptime(text, "%Y-%m-%d", &parts))
        return false;
    int64_t parsed = timegm(&parts) * CLOCK_SECOND / METER_DAY_MS;
    if (parsed < 0 || !text_equal(usage_day_text(parsed).text, text))
        return false;
    *day = parsed;
    return true;
}
