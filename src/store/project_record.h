/* Projects. Whatever belongs to one carries its name. */
#pragma once

#include "store/store.h"

#define PROJECT_DEFAULT "default"
#define PROJECT_MAX_NAME 63

/* A struct, so that it can be assigned. */
struct project_name {
    char text[PROJECT_MAX_NAME + 1];
};

struct project_record {
    struct project_name name;
    int64_t free_ms; /* of sandbox time, still to be used */
};

/* Does nothing if it is there. */
MUST_USE bool store_add_project(struct store *store, const char *name, struct error *err);
MUST_USE bool store_put_project(struct store *store, const struct project_record *record, struct error *err);
/* Uses up to `wanted_ms` of its free time, and says how much that was. Needs a transaction. */
MUST_USE bool store_take_free_time(struct store *store, const char *name, int64_t wanted_ms,
                                   int64_t *taken_ms, struct error *err);
/* `only` is a name, or NULL for all. `visit` must not wait. */
MUST_USE bool store_list_projects(struct store *store, const char *only, struct page *page,
                                  void (*visit)(const struct project_record *record, void *context),
                                  void *context, struct error *err);
