/* Sealed agents as they are declared. docs/openapi.yaml has the definition's fields. */
#pragma once

#include "agents/agents.h"
#include "store/agent_record.h"

#define AGENT_MAX_NAME 128
#define AGENT_MAX_TEXT (256 * KIB) /* of the identity, the soul and the instructions, each */
#define AGENT_MAX_TOOLS 256
#define AGENT_MAX_ROUTES 256
#define AGENT_MAX_MCP_SERVERS 16
#define AGENT_MAX_COUNT 10000 /* in a project, with its channels */

struct agent_limits {
    uint64_t max_tool_rounds;
    uint64_t calls_per_minute; /* to the model */
    uint64_t tokens_per_day;
    uint64_t idle_seconds;
};

/* One reading of an agent, which never changes. */
struct agent {
    uint64_t id; /* 0 if it is not stored */
    struct project_name project;
    struct id_text key_id; /* who declared it, and pays for it */
    int64_t created_at;
    int64_t updated_at;

    /* Whole, with every default filled in. All that follows is borrowed from it. */
    json_t *definition;
    const char *name, *provider, *model;
    const char *base_url, *key_secret, *identity, *soul, *instructions; /* "" if not set */
    json_t *tools, *allow_hosts, *hands_to;                             /* lists of strings */
    json_t *mcp_servers; /* a list of {name, url or command, secret, kind} */
    struct agent_limits limits;
};

void agent_free(struct agent *agent);
DEFINE_AUTO(agent, agent_free)

/* What names are compared by: lower case, with "-" for each run of blanks and punctuation. */
struct agent_handle {
    char text[AGENT_MAX_NAME + 1];
};

struct agent_handle agent_handle(const char *name);

/* Checks a definition and fills in its defaults, for an agent of the caller's. It stores nothing. With a
 * `base`, the definition holds only what differs from that agent's. */
struct agent *agent_draft(struct agents *all, const struct caller *caller, const struct agent *base,
                          json_t *definition, struct error *err);
/* A new list of {message, hint}: what cannot work yet. */
json_t *agent_warnings(struct agents *all, const struct agent *agent);

/* These three are audited, and may be part of the caller's transaction. `changes` is as for agent_draft: a
 * list in it replaces the whole list. A change holds from the agent's next model or tool call. */
struct agent *agent_create(struct agents *all, const struct caller *caller, json_t *definition,
                           struct error *err);
struct agent *agent_update(struct agents *all, const struct caller *caller, const char *id_or_name,
                           json_t *changes, struct error *err);
MUST_USE bool agent_delete(struct agents *all, const struct caller *caller, const char *id_or_name,
                           struct error *err);

/* By id, or by its name in the caller's project. It checks the caller's reach, and not its role. */
struct agent *agent_find(struct agents *all, const struct caller *caller, const char *id_or_name,
                         struct error *err);
/* For the server's own work. ERROR_NOT_FOUND once it has been deleted. */
struct agent *agent_load(struct agents *all, uint64_t id, struct error *err);
MUST_USE bool agent_list(struct agents *all, const struct caller *caller, struct page *page,
                         void (*visit)(const struct agent *agent, void *context), void *context,
                         struct error *err);

/* Whom the agent acts as: the role `full` in its own project, billed to the key that declared it. Fails once
 * that key has been revoked, has expired or may no longer use sandboxes. */
MUST_USE bool agent_caller(struct agents *all, const struct agent *agent, struct caller *caller,
                           struct error *err);
