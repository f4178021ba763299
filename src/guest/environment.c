#include "guest/environment.h"

#include <search.h>
#include <string.h>

#include "base/memory.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define MAX_DEFAULTS 8

static int compare_names(const void *a, const void *b)
{
    size_t length = strcspn(a, "=");
    size_t other = strcspn(b, "=");
    return length == other ? memcmp(a, b, length) : (length > other) - (length < other);
}

static void keep(void *unused)
{
    (void)unused;
}

/* A search tree keeps this quick for the hundred thousand variables that a command can hold. */
static void remove_replaced(char **list, size_t count)
{
    void *seen = NULL;
    for (size_t i = count; i-- > 0;) {
        char **found = (char **)tsearch(list[i], &seen, compare_names);
        if (!found)
            abort();
        if (*found != list[i])
            free(TAKE(list[i]));
    }
    tdestroy(seen, keep);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        char *variable = TAKE(list[i]);
        if (variable)
            list[kept++] = variable;
    }
}

char **environment_build(const struct account *account, const char *folder, bool terminal, const char **extra)
{
    size_t extra_count = 0;
    while (extra[extra_count])
        extra_count++;
    char **list = (char **)memory_zeroed(MAX_DEFAULTS + extra_count + 1, sizeof(*list));
    size_t count = 0;
    list[count++] = memory_format("PATH=%s/.local/bin:" SYSTEM_PATH, account->home);
    list[count++] = memory_format("HOME=%s", account->home);
    list[count++] = memory_format("USER=%s", account->name);
    list[count++] = memory_format("LOGNAME=%s", account->name);
    list[count++] = memory_format("SHELL=%s", account->shell);
    list[count++] = memory_format("PWD=%s", folder);
    list[count++] = memory_format("LANG=C.UTF-8");
    if (terminal)
        list[count++] = memory_format("TERM=xterm-256color");
    for (size_t i = 0; i < extra_count; i++)
        list[count++] = memory_copy(extra[i], strlen(extra[i]));
    remove_replaced(list, count);
    return list;
}

void environment_free(char **environment)
{
    for (char **variable = environment; *variable; variable++)
        free(*variable);
    free((void *)environment);
}
