#include "audit/moment.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define DIGITS "0123456789"

static bool parse_age(const char *text, int64_t now, int64_t *moment)
{
    static const char units[] = "smhd";
    static const int64_t seconds[] = {1, 60, 3600, 86400};
    size_t digits = strspn(text, DIGITS);
    AUTO_FREE char *number = memory_copy(text, digits);
    const char *unit = strlen(text) == digits + 1 ? strchr(units, text[digits]) : NULL;
    uint64_t count;
    if (!unit || !text_parse_number(number, 10, UINT32_MAX, &count))
        return false;
    *moment = now - ((int64_t)count * seconds[unit - units] * CLOCK_SECOND);
    return true;
}

static bool parse_time(const char *text, int64_t *moment)
{
    struct tm parts = {0}, zone = {0};
    int64_t milliseconds = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && *rest) {
        rest = strptime(rest, "T%H:%M:%S", &parts);
        if (rest && *rest == '.') {
            rest++;
            for (int64_t worth = 100; *rest >= '0' && *rest <= '9'; worth /= 10)
                milliseconds += (*rest++ - '0') * worth;
        }
        rest = rest ? strptime(rest, "%z", &zone) : NULL;
    }
    int day = parts.tm_mday;
    *moment = ((timegm(&parts) - zone.tm_gmtoff) * CLOCK_SECOND) + milliseconds;
    return rest && !*rest && parts.tm_mday == day;
}

bool moment_parse(const char *name, const char *text, int64_t now, int64_t *moment, struct error *err)
{
    if (!parse_age(text, now, moment) && !parse_time(text, moment)) {
        error_fill(err, ERROR_INVALID_REQUEST, "%s is not a time", name);
        return error_hint(
            err, "Give an age such as 15m, 2h or 7d, a date, or a time such as 2030-01-31T09:00:00Z.");
    }
    *moment = MAX(*moment, 1);
    return true;
}
