/* Paths as requests spell them. */
#pragma once

#include "guest/failure.h"

#define PATH_WORKSPACE "/workspace"

/* An absolute path with no empty or "." part, which the caller frees. A relative path is under the workspace,
 * and a first part "~" is `home`. ".." stays, because only the kernel knows where it leads. */
char *path_resolve(const char *path, const char *home, struct failure *failure);
/* The caller frees these two. `relative` may be "". */
char *path_join(const char *folder, const char *relative);
char *path_parent(const char *absolute);
/* Whether the spelling, such as a final "/", rules a file out. */
bool path_names_folder(const char *path);

/* Like `mkdir -p`. */
MUST_USE bool path_make_folders(const char *absolute, struct failure *failure);
MUST_USE bool path_make_parents(const char *absolute, struct failure *failure);
