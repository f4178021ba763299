/* Time, in milliseconds. A deadline is a reading of clock_now. */
#pragma once

#include <stdint.h>

#define CLOCK_SECOND ((int64_t)1000)
#define CLOCK_NEVER INT64_MAX
#define CLOCK_TEXT_SIZE 32

/* Monotonic: for deadlines and durations. */
int64_t clock_now(void);
/* Since 1970: for leases and records. */
int64_t clock_wall(void);
/* The deadline that is this far away. CLOCK_NEVER stays CLOCK_NEVER. */
int64_t clock_after(int64_t milliseconds);
/* The timeout to give poll(2): -1 for CLOCK_NEVER, 0 once the deadline has passed. */
int clock_until(int64_t deadline);
void clock_sleep(int64_t milliseconds);
/* RFC 3339 in UTC, held to the years 1970 to 9999. Returns `text`. */
const char *clock_format(int64_t wall, char text[CLOCK_TEXT_SIZE]);
