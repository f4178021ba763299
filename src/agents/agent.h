/* Sealed agents as they are declared. docs/openapi.yaml has the definition's fields. */
#pragma once

#include "agents/group.h"

#define AGENT_MAX_TOOLS 64
#define AGENT_MAX_ROUTES 256

struct agent_limits {
    uint64_t max_tool_rounds;
    uint64_t calls_per_minute; /* to the model */
    uint64_t tokens_per_day;
    uint64_t max_output_tokens;
    uint64_t history_kib;
    uint64_t idle_seconds;
};

/* One reading of an agent, which never changes. */
struct agent {
    struct group group; /* Its definition has every default filled in, and the rest is borrowed from that. */
    const char *name, *provider, *model, *image;
    const char *base_url, *key_secret, *identity, *soul, *instructions; /* "" if not set */
    json_t *tools, *allow_hosts;
    json_t *hands_to;    /* ids, some of which may have been deleted */
    json_t *mcp_servers; /* as mcp.h has them */
    json_t *skills;      /* a list of {name, description, tools} */
    struct agent_limits limits;
    json_t *granted; /* its own tools, its skills', and hand_off if it has a route */
};

void agent_free(struct agent *agent);
DEFINE_AUTO(agent, agent_free)

/* Takes a reference to the definition, which must be a stored one. */
struct agent *agent_of_group(const struct group *group, struct error *err);
struct agent *agent_find(struct agents *all, const struct caller *caller, const char *id_or_name,
                         struct error *err);
struct agent *agent_find_in(struct agents *all, struct project_name project, const char *id_or_name,
                            struct error *err);

/* Checks what `base` would be after `changes`, and stores nothing. A list in `changes` replaces the whole
 * list. `skills` replaces those, unless it is NULL. */
struct agent *agent_draft(struct agents *all, const struct group *base, json_t *changes, json_t *skills,
                          struct error *err);
/* It may be part of the caller's transaction. A change holds from the agent's next model or tool call. */
MUST_USE bool agent_save(struct agents *all, struct agent *draft, struct error *err);
struct agent *agent_create(struct agents *all, const struct caller *caller, json_t *definition,
                           struct error *err);
/* The caller pays for the agent from then on. */
struct agent *agent_update(struct agents *all, const struct caller *caller, const char *id_or_name,
                           json_t *changes, struct error *err);

/* A new list of {message, hint}: what cannot work yet. */
json_t *agent_warnings(struct agents *all, const struct agent *agent);
/* Whom work for this project is done as: the role `full`, billed to the key. Fails once the key has been
 * revoked, has expired or may no longer use sandboxes there. */
MUST_USE bool agent_caller(struct agents *all, struct id_text key_id, struct project_name project,
                           struct caller *caller, struct error *err);
