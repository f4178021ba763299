/* Which module a command missed, and how to bake it into an image. A module is written "pip:NAME" or
 * "npm:NAME". Its name is a sandbox's word, so only a plain one is taken. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

#define IMPORTS_MAX_NAME 64

struct module {
    char text[sizeof("pip:") + IMPORTS_MAX_NAME];
};

/* The last that the output complains of, or "". */
struct module imports_find(struct bytes output);
/* {name, installer, package, count}, as a new reference. */
json_t *imports_describe(const char *module, int64_t count);
/* The recipe that adds a list of those to the image, or null if there are none. */
json_t *imports_recipe(const char *image, const json_t *modules);
