#include "sandbox/image.h"

#include <string.h>

#include "base/text.h"
#include "sandbox/internal.h"

#define STEP_PREFIX "==> "
#define SILENCE_MS (3600 * CLOCK_SECOND)

static bool find_stock(const char *name, enum stock_image *image, struct error *err)
{
    for (*image = 0; *image < STOCK_IMAGE_COUNT; (*image)++)
        if (text_equal(name, stock_image_name(*image)))
            return true;
    error_fill(err, ERROR_NOT_FOUND, "There is no image named \"%.100s\"", name);
    return error_hint(err, "Choose default or minimal.");
}

bool image_follow(struct sandboxes *all, const struct launch_request *request,
                  const struct image_progress *progress, uint64_t *id, const struct patience *patience,
                  struct error *err)
{
    AUTO_FD channel = launcher_ask(all->launcher, request, err);
    if (channel < 0)
        return false;

    for (;;) {
        struct launch_reply reply;
        struct patience silence = patience_within(patience, SILENCE_MS);
        if (!launcher_receive(channel, &reply, &silence, err))
            return false;
        if (reply.type == REPLY_ID) {
            *id = reply.id;
            return true;
        }
        bool step = text_starts_with(reply.line, STEP_PREFIX);
        if (progress)
            progress->show(step, reply.line + (step ? strlen(STEP_PREFIX) : 0), progress->context);
    }
}

static bool ask(struct sandboxes *all, uint8_t type, const char *name, const struct image_progress *progress,
                uint64_t *id, const struct patience *patience, struct error *err)
{
    enum stock_image image;
    return find_stock(name, &image, err)
           && image_follow(all, &(struct launch_request){type, image}, progress, id, patience, err);
}

bool image_build(struct sandboxes *all, const char *name, const struct image_progress *progress, uint64_t *id,
                 const struct patience *patience, struct error *err)
{
    return ask(all, LAUNCH_BUILD_IMAGE, name, progress, id, patience, err);
}

bool image_resolve(struct sandboxes *all, const char *name, bool build, uint64_t *id,
                   const struct patience *patience, struct error *err)
{
    return ask(all, LAUNCH_FIND_IMAGE, name, NULL, id, patience, err)
           || (build && err->code == ERROR_IMAGE_NOT_BUILT
               && image_build(all, name, NULL, id, patience, err));
}

bool image_list(struct sandboxes *all, void (*visit)(const char *name, bool built, void *context),
                void *context, struct error *err)
{
    for (enum stock_image image = 0; image < STOCK_IMAGE_IMPORTER; image++) {
        uint64_t id;
        bool built = image_resolve(all, stock_image_name(image), false, &id, PATIENCE_FOR(CLOCK_NEVER), err);
        if (!built && err->code != ERROR_IMAGE_NOT_BUILT)
            return false;
        visit(stock_image_name(image), built, context);
    }
    return true;
}
