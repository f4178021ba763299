#include "cli/recipe_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err = {0};
    json_auto_t *recipe = recipe_file_parse((struct bytes){data, size}, &err);
    AUTO_FREE char *text = json_dumps(recipe, 0);
    if (recipe ? !text : err.code != ERROR_INVALID_REQUEST)
        abort();
    return 0;
}
