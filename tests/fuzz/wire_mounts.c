#include <string.h>

#include "wire/mounts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mounts mounts;
    if (!mounts_get((struct bytes){data, size}, &mounts))
        return 0;
    for (size_t i = 0; i < mounts.count; i++)
        if (mounts.at[i].path[0] != '/' || strlen(mounts.at[i].path) > MOUNTS_MAX_PATH)
            abort();
    AUTO_BUFFER again = {0};
    mounts_put(&again, &mounts);
    if (again.length > MOUNTS_MAX_SIZE || !mounts_get(buffer_bytes(&again), &mounts))
        abort();
    return 0;
}
