/* What the host and sandpen-agent say to each other on the stream of a REQUEST_TURN. docs/door.md has the
 * fields.
 *
 * Each says one JSON object at a time, as DATA and then END. The host begins with the task. From then on the
 * box makes a call and the host replies, until the call is an answer. */
#pragma once

#include "base/auto.h"

#define TURN_MAX_DOCUMENT (8 * MIB)

#define TURN_CALL_MODEL "model"
#define TURN_CALL_TOOL "tool"
#define TURN_CALL_ANSWER "answer"

/* sandpen-agent's argument when sandpen-init has answered the host's greeting for it. */
#define TURN_GREETED "greeted"
