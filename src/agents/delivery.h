/* One message, from the head of its queue to its answer. */
#pragma once

#include "agents/seat.h"
#include "store/message_record.h"

/* A turn that fails is answered with a notice. This fails only if the message must stay in the queue, as it
 * also does once patience is over. */
MUST_USE bool delivery_serve(struct agents *all, struct seat **seats, struct delivery_record *delivery,
                             const struct patience *patience, struct error *err);
