/* Whatever a decoder accepts, the encoder writes back as the input's first bytes. */
#include <string.h>

#include "wire/machine.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER first = {0};
    AUTO_BUFFER second = {0};
    struct machine_refresh refresh;
    struct machine_gauges gauges;
    if (machine_get_refresh((struct bytes){data, size}, &refresh))
        machine_put_refresh(&first, &refresh);
    if (machine_get_gauges((struct bytes){data, size}, &gauges))
        machine_put_gauges(&second, &gauges);
    if (first.length > size || second.length > size || memcmp(buffer_text(&first), data, first.length) != 0
        || memcmp(buffer_text(&second), data, second.length) != 0)
        abort();
    return 0;
}
