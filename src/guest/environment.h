/* A command's variables. */
#pragma once

#include "guest/account.h"

/* The defaults for this user, then `extra`, in which a later NAME=value replaces an earlier one. Both lists
 * end with NULL. */
char **environment_build(const struct account *account, const char *folder, bool terminal,
                         const char **extra);
void environment_free(char **environment);
