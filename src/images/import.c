/* Images from registries and archives. skopeo, umoci and tar do the work in a sandbox of the `importer`
 * image, so a pull obeys the server's network rules, and whatever an archive does to those tools stays in
 * that sandbox. */
#include <openssl/evp.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "images/builder.h"
#include "images/scripts.h"
#include "sandbox/internal.h"

/* The names that images/sandpen-import-image uses. */
#define FOLDER "/import"
#define MIN_ARCHIVE 64
#define MAX_CONFIG (4 * MIB)
#define MAX_CREDENTIAL (16 * KIB)

/* Of the image's configuration, only its variables mean anything to a sandbox. */
static bool read_variables(struct builder *builder, struct error *err)
{
    AUTO_BUFFER text = {0};
    if (!builder_read(builder, FOLDER "/config.json", MAX_CONFIG, &text, err))
        return false;
    json_auto_t *config = json_loadb(buffer_text(&text), text.length, 0, NULL);
    if (!config)
        return error_set(err, ERROR_IMAGE_BUILD_FAILED,
                         "The image's configuration is not JSON of at most 4 MiB");
    const json_t *pairs = json_object_get(json_object_get(config, "config"), "Env");
    json_t *env = builder->making->image.env = json_object();
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const char *pair = json_string_value(json_array_get(pairs, i)),
                   *equals = pair ? strchr(pair, '=') : NULL;
        if (equals && equals > pair)
            json_object_setn_new(env, pair, (size_t)(equals - pair), json_string(equals + 1));
    }
    return options_check_env(env, err);
}

static bool start(struct builder *builder, bool online, struct error *err)
{
    const struct making *making = builder->making;
    const char *image = stock_image_name(STOCK_IMAGE_IMPORTER);
    uint64_t id;
    return image_build(making->all, image, &making->progress, &id, making->patience, err)
           && builder_start(builder, image, NULL, online, err);
}

/* Takes over `arguments`. */
static bool finish(struct builder *builder, const char *what, json_t *arguments, struct error *err)
{
    json_t *command = json_pack("[s, s, s, s]", "bash", "-c", script_import_image, "sandpen-import-image");
    json_array_extend(command, arguments);
    json_decref(arguments);
    return builder_run(builder, what, command, err) && read_variables(builder, err)
           && builder_export(builder, FOLDER "/rootfs", err);
}

static bool unpack(struct builder *builder, const void *archive, struct error *err)
{
    return start(builder, false, err)
           && builder_write(builder, FOLDER "/archive", *(const struct bytes *)archive, err)
           && finish(builder, "Unpacking the archive", json_pack("[s]", "archive"), err);
}

bool image_from_archive(struct making *making, struct bytes archive, struct error *err)
{
    if (archive.length < MIN_ARCHIVE)
        return error_set(err, ERROR_INVALID_REQUEST, "The archive has only %zu bytes, so it holds no image",
                         archive.length);
    return builder_prepare(making, err)
           && builder_follow(making, &(struct builder_plan){"archive", digest_of(archive), unpack, &archive},
                             err);
}

/* A file, because commands and their variables are recorded. So is a file's digest, hence the random last
 * line. */
static bool write_credentials(struct builder *builder, const struct pull *pull, struct error *err)
{
    AUTO_FREE char *pair = memory_format("%s:%s", pull->username, pull->password);
    AUTO_FREE uint8_t *encoded = memory_zeroed(strlen(pair) + 4, 2);
    int length = EVP_EncodeBlock(encoded, (const uint8_t *)pair, (int)strlen(pair));
    AUTO_FREE char *text = memory_format("%.*s\n%s%s\n", length, (char *)encoded, id_text("", id_new()).text,
                                         id_text("", id_new()).text);
    return builder_write(builder, FOLDER "/credentials", bytes_of_text(text), err);
}

static bool fetch(struct builder *builder, const void *context, struct error *err)
{
    const struct pull *pull = context;
    return start(builder, true, err) && (!pull->username || write_credentials(builder, pull, err))
           && finish(builder, "The pull",
                     json_pack("[s, s, s]", "registry", pull->reference, pull->insecure ? "false" : "true"),
                     err);
}

/* Container tools take the first part for a host only if it could not be a user's name. */
static bool names_registry(const char *reference)
{
    const char *slash = strchr(reference, '/');
    return slash && (strpbrk(reference, ".:/") < slash || text_starts_with(reference, "localhost/"));
}

bool image_from_registry(struct making *making, const struct pull *pull, struct error *err)
{
    /* A reference is spelt like a name. */
    struct storage_record spelling = {STORAGE_IMAGE};
    if (!builder_prepare(making, err))
        return false;
    if (strstr(pull->reference, "://") || !storage_name(making->caller, pull->reference, &spelling, err)) {
        error_fill(err, ERROR_INVALID_REQUEST, "\"%.100s\" does not name an image in a registry",
                   pull->reference);
        return error_hint(err,
                          "Write it as for `docker pull`, such as ubuntu:24.04 or example.org/team/tool:2.");
    }
    if (!pull->username != !pull->password
        || (pull->username && strlen(pull->username) + strlen(pull->password) > MAX_CREDENTIAL))
        return error_set(err, ERROR_INVALID_REQUEST,
                         "Give both username and password, of at most 16 KiB, or neither");
    if (pull->username && !names_registry(pull->reference)) {
        error_fill(err, ERROR_INVALID_REQUEST, "\"%.100s\" names no registry to send the password to",
                   pull->reference);
        return error_hint(err, "Begin it with the registry's host, as in example.org/team/tool:2.");
    }
    return builder_follow(
        making,
        &(struct builder_plan){pull->reference, digest_of(bytes_of_text(pull->reference)), fetch, pull}, err);
}
