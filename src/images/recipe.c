/* Images from recipes. */
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "http/tree.h"
#include "images/builder.h"
#include "images/scripts.h"
#include "sandbox/internal.h"

/* Part of every recipe's digest. Raise it when the same recipe would give another image. */
#define RECIPE_VERSION 1
#define MAX_ITEMS 1000
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/home/user/.local/bin"

struct cooking {
    const struct recipe *recipe;
    struct bytes *trees;
    char base[STORAGE_MAX_NAME + 1]; /* a stock image's name, or another's id */
    json_t *env;                     /* the base's and the recipe's */
};

static bool check_list(const char *name, const json_t *list, struct error *err)
{
    if (json_array_size(list) > MAX_ITEMS)
        return error_set(err, ERROR_TOO_LARGE, "%s can have %d items at most", name, MAX_ITEMS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *text = json_string_value(item);
        if (!text || !*text || strlen(text) != json_string_length(item)) {
            error_fill(err, ERROR_INVALID_REQUEST, "Item %zu of %s must be text that is not empty", i + 1,
                       name);
            return error_hint(err, "In a recipe file, put quotes around an item that holds \": \".");
        }
        if (text_equal(name, "files") && text[0] != '/')
            return error_set(err, ERROR_INVALID_REQUEST,
                             "A file's place in the image must be an absolute path, "
                             "not \"%.100s\"",
                             text);
    }
    return true;
}

static void mix(struct digest *digest, const char *text)
{
    AUTO_FREE char *both = memory_format("%s%s", digest->text, text);
    *digest = digest_of(bytes_of_text(both));
}

/* Takes a tree from the front of `rest`. Times are left out of the digest, so a fresh checkout changes
 * nothing. */
static bool take_tree(struct bytes *rest, struct bytes *tree, struct digest *digest, struct error *err)
{
    AUTO(tree_parser) parser = tree_parser_new();
    *tree = *rest;
    for (struct tree_item item; tree_parse(parser, rest, &item, err);) {
        const struct message_entry *entry = &item.entry;
        if (item.type == TREE_NEED_MORE)
            return error_set(err, ERROR_INVALID_REQUEST, "The request ends before the recipe's files do");
        if (item.type == TREE_END) {
            tree->length -= rest->length;
            mix(digest, "end");
            return true;
        }
        AUTO_FREE char *text = item.type == TREE_DATA
                                   ? memory_format("data %s", digest_of(item.data).text)
                                   : memory_format("entry %u %" PRIu32 " %zu %s%s", entry->type, entry->mode,
                                                   strlen(entry->path), entry->path, entry->target);
        mix(digest, text);
    }
    return false;
}

static bool digest_recipe(struct cooking *cooking, struct digest *digest, struct error *err)
{
    const struct recipe *recipe = cooking->recipe;
    const struct {
        const char *name;
        const json_t *items;
    } lists[] = {{"apt", recipe->apt},
                 {"files", recipe->files},
                 {"pip", recipe->pip},
                 {"npm", recipe->npm},
                 {"commands", recipe->commands}};
    AUTO_FREE char *head = memory_format("recipe %d", RECIPE_VERSION);
    mix(digest, head);
    mix(digest, recipe->default_tools ? script_build_image : "");
    for (size_t i = 0; i < COUNT(lists); i++) {
        if (!check_list(lists[i].name, lists[i].items, err))
            return false;
        AUTO_FREE char *text =
            json_array_size(lists[i].items) ? json_dumps(lists[i].items, JSON_COMPACT) : NULL;
        mix(digest, text ?: "");
    }
    struct bytes rest = recipe->trees;
    cooking->trees = memory_zeroed(json_array_size(recipe->files) + 1, sizeof(struct bytes));
    for (size_t i = 0; i < json_array_size(recipe->files); i++)
        if (!take_tree(&rest, &cooking->trees[i], digest, err))
            return false;
    return options_check_env(recipe->env, err)
           && (rest.length == 0
               || error_set(err, ERROR_INVALID_REQUEST,
                            "The request goes on after the recipe and its files"));
}

/* A base that is not here, but is spelt like an image in a registry, is pulled. */
static bool find_base(const struct making *making, const char *name, struct storage_record *base,
                      struct error *err)
{
    if (image_is_stock(name))
        return image_build(making->all, name, &making->progress, &base->id, making->patience, err);
    if (storage_look_up(making->all, STORAGE_IMAGE, making->image.project.text, name, base, err))
        return true;
    if (err->code != ERROR_NOT_FOUND || !strpbrk(name, ":/"))
        return false;
    struct making pulling = *making;
    pulling.name = name;
    bool pulled = image_from_registry(&pulling, &(struct pull){name}, err);
    *base = pulling.image;
    return pulled;
}

/* Nothing else is expanded, but nobody who writes $PATH in PATH means it literally. */
static void add_variables(json_t *env, json_t *added)
{
    AUTO_FREE char *before =
        memory_format("%s", json_string_value(json_object_get(env, "PATH")) ?: USUAL_PATH);
    AUTO_BUFFER path = {0};
    json_object_update(env, added);
    for (const char *at = json_string_value(json_object_get(added, "PATH")); at && *at;) {
        size_t length = strcspn(at, ":");
        AUTO_FREE char *folder = memory_copy(at, length);
        bool inherits = text_equal(folder, "$PATH") || text_equal(folder, "${PATH}");
        if (path.length <= MESSAGE_MAX_ARGUMENT)
            buffer_put_format(&path, "%s%s", inherits ? before : folder, at[length] ? ":" : "");
        at += length + (at[length] != '\0');
    }
    if (path.length > 0)
        json_object_set_new(env, "PATH", json_string(buffer_text(&path)));
}

static bool install(struct builder *builder, const char *tool, json_t *packages, struct error *err)
{
    if (json_array_size(packages) == 0)
        return true;
    builder_announce(builder->making, "Installing with %s", tool);
    json_t *command = json_pack("[s, s, s, s, s]", "/bin/sh", "-c", script_install, "sandpen-install", tool);
    json_array_extend(command, packages);
    return builder_run(builder, tool, command, err);
}

static bool add_default_tools(struct builder *builder, struct error *err)
{
    json_t *script = json_sprintf("%s\nequip \"$1\"", script_build_image);
    return builder_run(
        builder, "Installing the default image's tools",
        json_pack("[s, s, o, s, s]", "bash", "-c", script, "sandpen-build-image", script_install), err);
}

static bool add_files(struct builder *builder, const struct cooking *cooking, struct error *err)
{
    for (size_t i = 0; i < json_array_size(cooking->recipe->files); i++) {
        const char *path = json_string_value(json_array_get(cooking->recipe->files, i));
        AUTO_FREE char *below = memory_format("%s/", path);
        bool users = text_starts_with(below, "/workspace/") || text_starts_with(below, "/home/user/");
        builder_announce(builder->making, "Copying %s", path);
        if (!builder_write_tree(builder, path, users ? "" : "root", cooking->trees[i], err))
            return false;
    }
    return true;
}

static bool run_commands(struct builder *builder, json_t *commands, struct error *err)
{
    for (size_t i = 0; i < json_array_size(commands); i++) {
        const char *text = json_string_value(json_array_get(commands, i));
        AUTO_FREE char *what = memory_format("Command %zu of %zu", i + 1, json_array_size(commands));
        builder_announce(builder->making, "%s: %.*s", what, (int)strcspn(text, "\n"), text);
        if (!builder_run(builder, what, json_sprintf("set -e; %s", text), err))
            return false;
    }
    /* Commands run as root, and what they put in the workspace is meant for the user. */
    return json_array_size(commands) == 0
           || builder_run(builder, "Giving /workspace to its user",
                          json_string("[ ! -d /workspace ] || ! command -v chown stat >/dev/null || "
                                      "chown -hR \"$(stat -c %u:%g /workspace)\" /workspace"),
                          err);
}

static bool cook(struct builder *builder, const void *context, struct error *err)
{
    const struct cooking *cooking = context;
    const struct recipe *recipe = cooking->recipe;
    builder->making->image.env = json_incref(cooking->env);
    builder_announce(builder->making, "Starting from %s", recipe->base ?: "default");
    return builder_start(builder, cooking->base, cooking->env, true, err)
           && (!recipe->default_tools || add_default_tools(builder, err)) && add_files(builder, cooking, err)
           && install(builder, "apt", recipe->apt, err) && install(builder, "pip", recipe->pip, err)
           && install(builder, "npm", recipe->npm, err) && run_commands(builder, recipe->commands, err)
           && builder_export(builder, "/", err);
}

static bool follow_recipe(struct making *making, struct cooking *cooking, struct error *err)
{
    const char *name = cooking->recipe->base ?: "default";
    AUTO_FREE char *source = memory_format("recipe on %s", name);
    AUTO_STORAGE_RECORD base = {0};
    struct builder_plan plan = {source, .work = cook, .context = cooking};
    if (!builder_prepare(making, err) || !digest_recipe(cooking, &plan.digest, err)
        || !find_base(making, name, &base, err))
        return false;
    struct id_text id = id_text(ID_IMAGE, base.id);
    snprintf(cooking->base, sizeof(cooking->base), "%s", image_is_stock(name) ? name : id.text);
    json_object_update(cooking->env, base.env);
    add_variables(cooking->env, cooking->recipe->env);

    AUTO_FREE char *variables = json_dumps(cooking->env, JSON_COMPACT | JSON_SORT_KEYS);
    mix(&plan.digest, id.text);
    mix(&plan.digest, variables);
    return builder_follow(making, &plan, err);
}

bool image_from_recipe(struct making *making, const struct recipe *recipe, struct error *err)
{
    struct cooking cooking = {recipe, .env = json_object()};
    bool made = follow_recipe(making, &cooking, err);
    free(cooking.trees);
    json_decref(cooking.env);
    return made;
}
