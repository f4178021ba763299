#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *pointer)
{
    if (!pointer) {
        fputs("sandpen: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *memory_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *memory_resize(void *pointer, size_t count, size_t size)
{
    return checked(reallocarray(pointer, MAX(count, 1), MAX(size, 1)));
}

char *memory_copy(const void *data, size_t length)
{
    char *copy = memory_resize(NULL, length + 1, 1);
    if (length > 0)
        memcpy(copy, data, length);
    copy[length] = '\0';
    return copy;
}

char *memory_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
