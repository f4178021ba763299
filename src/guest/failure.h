/* Why a request failed, in the form that crosses the door: an errno value, and what it is about. It takes the
 * place of struct error in the guest, where the wording is the server's job, and follows the same convention.
 */
#pragma once

#include "base/error.h"
#include "wire/message.h"

struct failure {
    int number;
    char text[MESSAGE_MAX_TEXT + 1];
};

void failure_fill(struct failure *failure, int number, const char *format, ...) PRINTF(3);

/* Both are false. */
#define failure_set(failure, number, ...) (failure_fill(failure, number, __VA_ARGS__), error_false())
#define failure_errno(failure, about) failure_set(failure, errno, "%s", about)
