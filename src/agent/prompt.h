/* What the model is shown, as pure functions of a turn's task. */
#pragma once

#include <jansson.h>

/* A new string: who the agent is, its skills, and how to read what reaches it. */
json_t *prompt_system(const json_t *task);
/* A new list that every provider accepts: it starts with a user's message, and each call has its result. */
json_t *prompt_messages(const json_t *history);
/* The first of the last reply's calls that has no result yet, borrowed; or NULL. */
json_t *prompt_next_call(const json_t *history);
