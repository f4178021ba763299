#include "cli/saved_login.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"

#define FORMAT 1
#define MAX_SIZE (64 * KIB)

char *saved_login_path(void)
{
    const char *config = cli_variable("XDG_CONFIG_HOME"), *home = cli_variable("HOME");
    if (config && *config == '/')
        return memory_format("%s/sandpen/login.json", config);
    return home ? memory_format("%s/.config/sandpen/login.json", home) : NULL;
}

static bool refuse(const char *path, const char *why, struct error *err)
{
    error_fill(err, ERROR_INVALID_REQUEST, "The saved login %s %s", path, why);
    return error_hint(err, "Run `sandpen login` again, or remove the file.");
}

static bool parse(const char *path, const struct buffer *content, json_t **login, struct error *err)
{
    const char *text = buffer_text(content), *url, *key;
    size_t skipped = text_starts_with(text, TEXT_BYTE_ORDER_MARK) ? strlen(TEXT_BYTE_ORDER_MARK) : 0;
    json_auto_t *parsed = json_loadb(text + skipped, content->length - skipped, 0, NULL);
    double format = json_number_value(json_object_get(parsed, "version"));
    if (format > FORMAT)
        return refuse(path, "is from a later release", err);
    if (format != FORMAT || json_unpack(parsed, "{s:s, s:s}", "url", &url, "api_key", &key) < 0)
        return refuse(path, "is not UTF-8 JSON with a version, a url and an api_key", err);
    *login = TAKE(parsed);
    return true;
}

/* A home that cannot be entered, as after a change of user that kept $HOME, holds no login of this user's. */
bool saved_login_read(json_t **login, struct error *err)
{
    AUTO_FREE char *path = saved_login_path();
    AUTO_BUFFER content = {0};
    struct stat status;
    *login = NULL;
    if (!path || stat(path, &status) < 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return refuse(path, "is not a file", err);
    if (status.st_mode & (S_IRWXG | S_IRWXO)) {
        error_fill(err, ERROR_INVALID_REQUEST, "The saved login %s is open to other users", path);
        return error_hint(err, "Run `chmod 600` on it, and revoke its key if anyone may have read it.");
    }
    return io_read_file(AT_FDCWD, path, MAX_SIZE, &content, err) && parse(path, &content, login, err);
}

bool saved_login_prepare(struct error *err)
{
    AUTO_FREE char *path = saved_login_path();
    if (!path)
        return error_set(err, ERROR_INVALID_REQUEST, "HOME is not set, so there is nowhere to save a login");
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!io_make_folder(AT_FDCWD, path, 0700, err))
            return false;
        if (!strchr(slash + 1, '/') && access(path, W_OK | X_OK) < 0)
            return error_errno(err, "Saving a login in %s", path);
        *slash = '/';
    }
    return true;
}

bool saved_login_write(const char *url, const char *key, struct error *err)
{
    json_auto_t *login = json_pack("{s:i, s:s, s:s}", "version", FORMAT, "url", url, "api_key", key);
    AUTO_FREE char *text = json_dumps(login, JSON_INDENT(2));
    AUTO_FREE char *path = saved_login_path();
    if (!text || !path)
        return error_set(err, ERROR_INVALID_REQUEST, "The server's address is not UTF-8");
    AUTO_FREE char *draft = memory_format("%s.XXXXXX", path);
    AUTO_FD file = mkostemp(draft, O_CLOEXEC);
    if (file >= 0 && io_write_all(file, text, strlen(text), CLOCK_NEVER) && fsync(file) == 0
        && rename(draft, path) == 0)
        return true;
    error_fill_errno(err, "Saving %s", path);
    if (file >= 0)
        unlink(draft);
    return false;
}
