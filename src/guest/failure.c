#include "guest/failure.h"

#include <stdarg.h>
#include <stdio.h>

void failure_fill(struct failure *failure, int number, const char *format, ...)
{
    failure->number = number;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof(failure->text), format, arguments);
    va_end(arguments);
}
