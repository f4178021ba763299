/* A thread that does a chore again and again. */
#pragma once

#include "base/error.h"

struct ticker;

/* `chore` runs at once, and gives the milliseconds until it is due again. */
struct ticker *ticker_start(int64_t (*chore)(void *context), void *context, struct error *err);
/* Waits for a chore that is under way. */
void ticker_stop(struct ticker *ticker);
DEFINE_AUTO(ticker, ticker_stop)
