/* What a chat is held with: an agent or a channel. Each is a definition in JSON, sealed with the master key.
 */
#pragma once

#include "agents/agents.h"
#include "store/group_record.h"

#define GROUP_MAX_NAME 128
#define GROUP_MAX_COUNT 10000 /* in a project */
/* In the place of ID_AGENT or ID_CHANNEL. */
#define GROUP_ANY ""

struct group {
    struct id_text id;
    struct project_name project;
    struct id_text key_id; /* who last declared it, and pays for it */
    int64_t created_at;
    int64_t updated_at;
    json_t *definition;
};

void group_clear(struct group *group);
#define AUTO_GROUP __attribute__((cleanup(group_clear))) struct group

/* What names are compared and mentioned by: lower case, with "-" for each run of blanks and punctuation. */
struct handle {
    char text[GROUP_MAX_NAME + 1];
};

struct handle group_handle(const char *name);
const char *group_name(const struct group *group);
bool group_is_channel(const struct group *group);
MUST_USE bool group_check_name(const char *name, struct error *err);

/* One that is not stored yet, and has no definition. */
struct group group_new(const char *prefix, const struct caller *caller);
/* By id, or by its name in the caller's project. */
MUST_USE bool group_find(struct agents *all, const struct caller *caller, const char *prefix,
                         const char *id_or_name, struct group *group, struct error *err);
/* The same, but of its definition it gives only the name. That is quick, and needs no master key. */
MUST_USE bool group_locate(struct agents *all, const struct caller *caller, const char *prefix,
                           const char *id_or_name, struct group *group, struct error *err);
/* That inside one project, whoever asks. */
MUST_USE bool group_locate_in(struct agents *all, struct project_name project, const char *prefix,
                              const char *id_or_name, struct group *group, struct error *err);
/* `visit` borrows the group. Large definitions make a page shorter. */
MUST_USE bool group_list(struct agents *all, const struct caller *caller, const char *prefix,
                         struct page *page, void (*visit)(const struct group *group, void *context),
                         void *context, struct error *err);
/* A new list of the names of those ids that still exist. */
json_t *group_names(struct agents *all, struct project_name project, const json_t *ids);

/* These two are audited, and the first may be part of the caller's transaction. `detail` is what the record
 * may show in the clear, and is taken over. */
MUST_USE bool group_save(struct agents *all, struct group *group, json_t *detail, struct error *err);
MUST_USE bool group_delete(struct agents *all, const struct caller *caller, const char *prefix,
                           const char *id_or_name, struct error *err);
