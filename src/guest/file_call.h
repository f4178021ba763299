/* What the handler of a request about files is given. Its worker sends the last message. */
#pragma once

#include "guest/channel.h"

struct file_call {
    struct channel *channel;
    struct file_request request;
    const char *path; /* the request's, resolved */
    const char *home;
};
