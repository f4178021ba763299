/* Takes messages from the queues to their agents. A chat that has work, or a box still running, has one
 * thread, which serves its queue strictly in order. The queues themselves are only in the database. */
#pragma once

#include "agents/agents.h"

struct courier *courier_new(struct agents *all, struct error *err);
/* Interrupts the turns under way, and stops their sandboxes. */
void courier_free(struct courier *courier);

/* The chat may have work. This can be called inside the transaction that queues it, and does not wait. */
void courier_call(struct courier *courier, uint64_t chat_id);
/* The same for every chat that has some. */
void courier_resume(struct courier *courier);
/* Conversations have been deleted, so their turns end and their sandboxes go. */
void courier_review(struct courier *courier);
