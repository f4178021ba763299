/* The launcher's protocol. What is accepted is in range, and is written back as what was read. */
#include <string.h>

#include "wire/launch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);

static void require_same(const struct buffer *first, const struct buffer *second)
{
    if (first->length != second->length || memcmp(first->data, second->data, first->length) != 0)
        abort();
}

static void try_request(struct bytes input)
{
    struct error err;
    struct launch_request request;
    if (!launch_get_request(input, &request, &err))
        return;
    if (request.type == LAUNCH_START && (!isolation_kind_name(request.isolation) || request.vcpu == 0))
        abort();
    if (request.type == LAUNCH_BUILD_IMAGE && !stock_image_name((enum stock_image)request.id))
        abort();
    AUTO_BUFFER first = {0};
    AUTO_BUFFER second = {0};
    launch_put_request(&first, &request);
    if (!launch_get_request(buffer_bytes(&first), &request, &err))
        abort();
    launch_put_request(&second, &request);
    require_same(&first, &second);
}

static void try_reply(struct bytes input)
{
    struct launch_reply reply;
    if (!launch_get_reply(input, &reply))
        return;
    if (reply.ending >= ENDING_COUNT || !error_code_name(reply.error.code))
        abort();
    AUTO_BUFFER first = {0};
    AUTO_BUFFER second = {0};
    launch_put_reply(&first, &reply);
    if (first.length > LAUNCH_MAX_MESSAGE || !launch_get_reply(buffer_bytes(&first), &reply))
        abort();
    launch_put_reply(&second, &reply);
    require_same(&first, &second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    try_request((struct bytes){data, length});
    try_reply((struct bytes){data, length});
    return 0;
}
