/* Skills: folders of instructions and data, which an agent can read below SKILLS and nothing can execute. */
#pragma once

#include "agents/agent.h"
#include "store/approval_record.h"

#define SKILLS "/skills"
#define SKILL_FILE "SKILL.md"
#define SKILL_MAX_COUNT 32 /* of one agent */
#define SKILL_MAX_FILES 256
#define SKILL_MAX_BYTES (2 * MIB)

/* A new {name, description, tools}, from the front matter of a SKILL_FILE. */
json_t *skill_parse(const char *text, struct error *err);

/* Files a request to add it, or to replace the one of its name. `files` has the text of each relative path.
 */
MUST_USE bool skill_request(struct agents *all, const struct caller *caller, const char *agent, json_t *files,
                            struct approval_record *record, struct error *err);
/* It takes the tools that only this skill declared. */
MUST_USE bool skill_remove(struct agents *all, const struct caller *caller, const char *agent,
                           const char *name, struct error *err);
/* A new object with the text of each absolute path, for the skill that `path` is in. Each other skill is an
 * empty SKILL_FILE. */
json_t *skill_files(struct agents *all, const struct agent *agent, const char *path, struct error *err);
