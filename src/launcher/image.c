#include "launcher/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/id.h"
#include "base/io.h"
#include "base/log.h"
#include "base/memory.h"
#include "launcher/folder.h"

static char *builder;

static char *stock_path(enum stock_image image, const char *suffix)
{
    return memory_format("images/%s%s", stock_image_name(image), suffix);
}

char *image_root_path(uint64_t id)
{
    return memory_format("images/%s/rootfs", id_text("", id).text);
}

bool image_prepare(struct error *err)
{
    builder = io_sibling_program("sandpen-build-image", err);
    return builder && folder_make_trusted("images", err);
}

static int open_lock(enum stock_image image)
{
    AUTO_FREE char *path = stock_path(image, ".lock");
    return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static void remove_draft(enum stock_image image)
{
    struct error err;
    AUTO_FREE char *draft = stock_path(image, ".draft");
    if (!folder_remove_tree(draft, &err))
        log_error(&err);
}

void image_sweep(void)
{
    for (enum stock_image image = 0; image < STOCK_IMAGE_COUNT; image++) {
        AUTO_FREE char *draft = stock_path(image, ".draft");
        AUTO_FD lock = access(draft, F_OK) == 0 ? open_lock(image) : -1;
        if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
            remove_draft(image);
    }
}

bool image_find(enum stock_image image, uint64_t *id, struct error *err)
{
    AUTO_FREE char *link = stock_path(image, "");
    AUTO_FREE char *root = stock_path(image, "/rootfs");
    char target[32] = "";
    if (readlink(link, target, sizeof(target) - 1) > 0 && id_parse("", target, id) && access(root, F_OK) == 0)
        return true;
    return error_set(err, ERROR_IMAGE_NOT_BUILT, "the %s image has not been built", stock_image_name(image));
}

static bool build_draft(enum stock_image image, process_listener *listener, void *context, struct error *err)
{
    AUTO_FREE char *draft = stock_path(image, ".draft");
    AUTO_FREE char *full = mkdir(draft, 0700) == 0 ? realpath(draft, NULL) : NULL;
    if (!full)
        return error_errno(err, "making %s", draft);
    AUTO_FREE char *root = memory_format("%s/rootfs", full);
    const char *const argv[] = {builder, stock_image_name(image), root, NULL};
    return process_run(argv, listener, context, err);
}

/* The name appears last, once all that it leads to is on disk. */
static bool publish_draft(enum stock_image image, uint64_t id, struct error *err)
{
    AUTO_FREE char *draft = stock_path(image, ".draft");
    struct id_text name = id_text("", id);
    const char *link = stock_image_name(image);
    AUTO_FD images = open("images", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (images < 0 || syncfs(images) < 0 || renameat(AT_FDCWD, draft, images, name.text) < 0
        || (unlinkat(images, link, 0) < 0 && errno != ENOENT) || symlinkat(name.text, images, link) < 0
        || fsync(images) < 0)
        return error_errno(err, "saving the image");
    return true;
}

bool image_build(enum stock_image image, process_listener *listener, void *context, uint64_t *id,
                 struct error *err)
{
    if (image_find(image, id, err))
        return true;
    AUTO_FD lock = open_lock(image);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0)
        listener(context, "==> Waiting for the build that is already under way");
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_errno(err, "locking the %s image", stock_image_name(image));
    if (image_find(image, id, err))
        return true;

    remove_draft(image);
    *id = id_new();
    if (build_draft(image, listener, context, err) && publish_draft(image, *id, err))
        return true;
    remove_draft(image);
    err->code = ERROR_IMAGE_BUILD_FAILED;
    return error_wrap(err, "building the %s image", stock_image_name(image));
}
