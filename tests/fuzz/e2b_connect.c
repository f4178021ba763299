/* A body that is accepted is exactly one frame, and its message lies inside it. */
#include "api/e2b/connect.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes message;
    struct error err;
    if (connect_unwrap((struct bytes){data, size}, &message, &err)
        && (data[0] != 0 || message.length != size - 5 || (message.length > 0 && message.data != data + 5)))
        abort();
    return 0;
}
