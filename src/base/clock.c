#include "base/clock.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#define END_OF_9999 INT64_C(253402300799999)

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * CLOCK_SECOND + time.tv_nsec / 1000000;
}

int64_t clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_after(int64_t milliseconds)
{
    int64_t now = clock_now();
    return milliseconds >= CLOCK_NEVER - now ? CLOCK_NEVER : now + milliseconds;
}

int clock_until(int64_t deadline)
{
    if (deadline == CLOCK_NEVER)
        return -1;
    int64_t now = clock_now();
    return deadline <= now ? 0 : (int)MIN(deadline - now, INT_MAX);
}

void clock_sleep(int64_t milliseconds)
{
    int64_t deadline = clock_after(milliseconds);
    while (poll(NULL, 0, clock_until(deadline)) < 0)
        continue;
}

const char *clock_format(int64_t wall, char text[CLOCK_TEXT_SIZE])
{
    wall = MIN(MAX(wall, 0), END_OF_9999);
    time_t seconds = wall / CLOCK_SECOND;
    struct tm parts;
    size_t length = strftime(text, CLOCK_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(text + length, CLOCK_TEXT_SIZE - length, ".%03dZ", (int)(wall % CLOCK_SECOND));
    return text;
}
