/* Whole files and folders, in either direction, streamed. */
#pragma once

#include "guest/file_call.h"

/* REQUEST_READ_TREE. Fails, rather than leave something out, if it cannot be read. */
MUST_USE bool tree_send(const struct file_call *call, struct failure *failure);
/* REQUEST_WRITE_TREE. Merges into what is there, and leaves the modes of existing folders alone. Each file
 * arrives whole or not at all. */
MUST_USE bool tree_receive(const struct file_call *call, struct failure *failure);
