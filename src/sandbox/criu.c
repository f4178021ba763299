#include "sandbox/criu.h"

#include "sandbox/internal.h"
#include "sandbox/saves.h"

bool criu_check(struct sandboxes *all, const struct caller *caller, const struct patience *patience,
                struct error *err)
{
    struct sandbox_record like = {.isolation = ISOLATION_CONTAINER,
                                  .memory_mib = LAUNCH_MIN_MEMORY_MIB,
                                  .disk_mib = LAUNCH_MIN_DISK_MIB};
    if (!caller_may(caller, PERMISSION_USE, err))
        return false;
    for (enum stock_image image = 0; image < STOCK_IMAGE_SEALED; image++) {
        snprintf(like.image, sizeof(like.image), "%s", stock_image_name(image));
        if (image_resolve(all, &like, false, patience, err))
            return saves_check_support(all, &like, err);
    }
    error_fill_hint(err, "Run a sandbox once, which builds an image.");
    return error_wrap(err, "CRIU cannot be tried yet");
}

bool criu_install(struct sandboxes *all, const struct caller *caller, const struct image_progress *progress,
                  const struct patience *patience, struct error *err)
{
    uint64_t id;
    return caller_may(caller, PERMISSION_ADMINISTER, err)
           && image_follow(all, &(struct launch_request){LAUNCH_FETCH_CRIU}, progress, &id, patience, err);
}
