/* Putting a secret's value into the head of a request. No I/O. */
#pragma once

#include "egress/swap.h"
#include "http/draft.h"

/* How often the placeholder stands in the query and the fields. */
size_t inject_count(const struct http_draft *request, const char *placeholder);
/* Replaces the placeholder in the query and in the values of fields, Basic credentials among them. True if it
 * was there. In any case it adds to `masks` how a reply could spell the value, and what to show instead. */
bool inject_secret(struct http_draft *request, const char *placeholder, const char *value,
                   struct swaps *masks);
/* Only the latter. */
void inject_add_masks(struct swaps *masks, const char *value, const char *placeholder);
