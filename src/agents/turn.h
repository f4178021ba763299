/* A turn: all that an agent does about one message. The box asks for model calls and tool calls, and the host
 * answers each from what it knows itself. It takes nothing from the box on trust, not even who it is. */
#pragma once

#include "agents/conversation.h"
#include "agents/seat.h"
#include "store/message_record.h"

/* Tool calls in one reply of a model. */
#define TURN_MAX_CALLS 64

/* It belongs to one thread. */
struct turn {
    struct agents *all;
    struct delivery_record *delivery;
    struct conversation conversation;
    struct seat *seat;
    struct patience patience; /* It ends with the turn's time, a deletion, or the server. */
    struct agent *agent;      /* read afresh before each call, so keep nothing of it between calls */
    struct caller caller;
};

/* Gives the answer, as a new string. */
json_t *turn_run(struct turn *turn, struct error *err);
/* Adds a model's or a tool's message to the history, and saves how far the turn has come. Needs a
 * transaction.
 */
MUST_USE bool turn_record(struct turn *turn, const json_t *message, struct error *err);
