#include "audit/stats.h"

#include "audit/imports.h"
#include "base/memory.h"
#include "base/text.h"

/* An image is warned about when, in the last day, enough of its runs missed an import, and their share has
 * grown by this factor since the week before. */
#define RECENT_HOURS 24
#define EARLIER_HOURS (7 * 24)
#define LEAST_MISSES 3
#define LEAST_RATE 0.05
#define GROWTH 2
#define MAX_MODULES 20

static const char *const outcomes[] = {"ok",      "missing_import", "syntax_error", "exception",
                                       "timeout", "resource_kill",  "failed"};

static json_int_t get_count(const json_t *counts, const char *name)
{
    return json_integer_value(json_object_get(counts, name));
}

static void add_count(json_t *counts, const char *name, int64_t count)
{
    json_object_set_new(counts, name, json_integer(get_count(counts, name) + count));
}

static json_t *no_outcomes(void)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < COUNT(outcomes); i++)
        add_count(counts, outcomes[i], 0);
    return counts;
}

static json_t *member(json_t *object, const char *name, json_t *(*make)(void))
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, make());
    return json_object_get(object, name);
}

struct summing {
    int64_t now; /* These three are hours. */
    int64_t start;
    int64_t step;
    json_t *buckets;
    json_t *total;
    json_t *trends; /* by project, then by image */
};

static void add_to_sums(const struct outcome_count *count, void *context)
{
    struct summing *sums = context;
    json_t *bucket = count->hour < sums->start
                         ? NULL
                         : json_array_get(sums->buckets, (size_t)((count->hour - sums->start) / sums->step));
    if (bucket) {
        add_count(json_object_get(bucket, "outcomes"), count->outcome, count->count);
        add_count(sums->total, count->outcome, count->count);
    }
    int64_t age = sums->now - count->hour;
    if (age >= RECENT_HOURS + EARLIER_HOURS)
        return;
    json_t *trend = member(member(sums->trends, count->project, json_object), count->image, json_object);
    bool recent = age < RECENT_HOURS;
    add_count(trend, recent ? "runs" : "earlier_runs", count->count);
    if (text_equal(count->outcome, "missing_import"))
        add_count(trend, recent ? "misses" : "earlier_misses", count->count);
    if (recent && *count->module)
        add_count(member(trend, "modules", json_object), count->module, count->count);
}

/* Moves the most missed out of `counts`, into a list. */
static json_t *take_commonest(json_t *counts)
{
    json_t *modules = json_array();
    while (json_object_size(counts) > 0 && json_array_size(modules) < MAX_MODULES) {
        const char *best = json_object_iter_key(json_object_iter(counts)), *module;
        json_t *count;
        json_object_foreach (counts, module, count) {
            if (json_integer_value(count) > get_count(counts, best))
                best = module;
        }
        json_array_append_new(modules, imports_describe(best, get_count(counts, best)));
        json_object_del(counts, best);
    }
    return modules;
}

static void warn_if_rising(json_t *warnings, const char *project, const char *image, json_t *trend,
                           bool name_modules)
{
    json_int_t runs = get_count(trend, "runs"), misses = get_count(trend, "misses");
    double rate = (double)misses / (double)MAX(runs, 1);
    double earlier =
        (double)get_count(trend, "earlier_misses") / (double)MAX(get_count(trend, "earlier_runs"), 1);
    if (misses < LEAST_MISSES || rate < LEAST_RATE || rate < GROWTH * earlier)
        return;
    json_t *modules = take_commonest(name_modules ? json_object_get(trend, "modules") : NULL);
    json_t *recipe = imports_recipe(image, modules);
    json_array_append_new(warnings,
                          json_pack("{s:s, s:s, s:I, s:I, s:f, s:f, s:o, s:o}", "project", project, "image",
                                    image, "runs", runs, "missing_imports", misses, "rate", rate,
                                    "earlier_rate", earlier, "modules", modules, "recipe", recipe));
}

static json_t *find_warnings(json_t *trends, const struct caller *caller)
{
    /* A module's name is part of a command's output. */
    struct error ignored;
    bool name_modules = caller_may(caller, PERMISSION_USE, &ignored);
    const char *project, *image;
    json_t *warnings = json_array(), *images, *trend;
    json_object_foreach (trends, project, images) {
        json_object_foreach (images, image, trend) {
            warn_if_rising(warnings, project, image, trend, name_modules);
        }
    }
    return warnings;
}

static bool read_counts(struct store *store, const struct caller *caller, struct outcome_count like,
                        void (*visit)(const struct outcome_count *count, void *context), void *context,
                        struct error *err)
{
    like.project = caller_scope(caller);
    AUTO(store) reader = caller_may(caller, PERMISSION_SEE, err) ? store_open_another(store, err) : NULL;
    return reader && store_list_outcomes(reader, &like, visit, context, err);
}

json_t *stats_read(struct store *store, const struct caller *caller, const struct stats_query *query,
                   struct error *err)
{
    json_auto_t *buckets = json_array(), *total = no_outcomes(), *trends = json_object();
    int64_t now = clock_wall() / STATS_HOUR_MS, step = query->by_hour ? 1 : 24;
    int64_t start = ((now / step + 1) * step) - ((int64_t)query->days * 24);
    for (int64_t hour = start; hour <= now; hour += step) {
        char time[CLOCK_TEXT_SIZE];
        json_array_append_new(buckets,
                              json_pack("{s:s, s:o}", "start", clock_format(hour * STATS_HOUR_MS, time),
                                        "outcomes", no_outcomes()));
    }
    struct outcome_count like = {MIN(start, now - RECENT_HOURS - EARLIER_HOURS), .image = query->image};
    if (!read_counts(store, caller, like, add_to_sums,
                     &(struct summing){now, start, step, buckets, total, trends}, err))
        return NULL;
    return json_pack("{s:s, s:O, s:O, s:o}", "by", query->by_hour ? "hour" : "day", "buckets", buckets,
                     "total", total, "warnings", find_warnings(trends, caller));
}

static void add_to_totals(const struct outcome_count *count, void *totals)
{
    add_count(member(totals, count->project, no_outcomes), count->outcome, count->count);
}

json_t *stats_read_totals(struct store *store, const struct caller *caller, struct error *err)
{
    json_auto_t *totals = json_object();
    return read_counts(store, caller, (struct outcome_count){0}, add_to_totals, totals, err) ? TAKE(totals)
                                                                                             : NULL;
}
