#include "base/id.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void id_random_bytes(void *data, size_t length)
{
    if (getentropy(data, length) < 0)
        abort();
}

uint64_t id_new(void)
{
    uint64_t id = 0;
    while (id == 0)
        id_random_bytes(&id, sizeof(id));
    return id;
}

struct id_text id_text(const char *prefix, uint64_t id)
{
    struct id_text result;
    /* An id that was cut short would also name its neighbours. */
    if (snprintf(result.text, sizeof(result.text), "%s%016" PRIx64, prefix, id) >= (int)sizeof(result.text))
        abort();
    return result;
}

bool id_parse(const char *prefix, const char *text, uint64_t *id)
{
    if (strncmp(text, prefix, strlen(prefix)) != 0)
        return false;
    text += strlen(prefix);
    if (strspn(text, "0123456789abcdef") != 16 || text[16] != '\0')
        return false;
    *id = strtoull(text, NULL, 16);
    return true;
}
