/* Taking secrets out of a reply: its head, its body, and a WebSocket's frames. */
#pragma once

#include "egress/swap.h"
#include "http/connection.h"
#include "http/draft.h"

struct scrubber;

/* For one reply. `masks` must outlive it. */
struct scrubber *scrubber_new(const struct swaps *masks);
void scrubber_free(struct scrubber *scrubber);
DEFINE_AUTO(scrubber, scrubber_free)

/* A body is passed on uncompressed. Fails if it is encoded in a way that cannot be searched. */
MUST_USE bool scrubber_take_head(struct scrubber *scrubber, struct http_draft *response, bool has_body,
                                 struct error *err);
/* As the filter of http/proxy.h. */
MUST_USE bool scrubber_take_body(struct scrubber *scrubber, struct buffer *input, bool last,
                                 struct buffer *output, struct error *err);

/* From now on, what is read from `origin` is a WebSocket's frames, and is scrubbed. Takes over the masks. */
void scrubber_cover_websocket(struct http_connection *origin, struct swaps *masks);
