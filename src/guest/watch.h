/* REQUEST_WATCH, over inotify. Changes carry absolute paths. A file is watched by its name, so the watch goes
 * on when an editor replaces it. The watch ends when the watched folder, or the file's, is removed or moved.
 */
#pragma once

#include "guest/file_call.h"

MUST_USE bool watch_serve(const struct file_call *call, struct failure *failure);
