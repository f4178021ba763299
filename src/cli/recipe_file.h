/* A recipe as people write it: YAML, and so JSON too. docs/images.md describes it. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

#define RECIPE_FILE_MAX MIB

/* The object that the API takes, except that `files` maps places in the image to local paths. Every value is
 * kept as it is spelt, so 3.10 and no stay text. Errors name the line. */
json_t *recipe_file_parse(struct bytes text, struct error *err);
