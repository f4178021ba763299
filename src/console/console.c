#include "console/console.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "console/files.h"

#define STATIC_PATH CONSOLE_PATH "static/"

static const struct file {
    const char *name;
    const char *type;
    const char *content;
} files[] = {CONSOLE_FILES};

/* With Trusted Types required and no policy allowed, the browser refuses every way of turning a string into
 * markup or code. */
static const struct http_field guards[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-cache"},
};

/* Every page is the same file, whose script reads the address. */
static const struct file *find_file(const char *path)
{
    if (!text_starts_with(path, CONSOLE_PATH))
        return NULL;
    const char *name = text_starts_with(path, STATIC_PATH) ? path + strlen(STATIC_PATH) : "index.html";
    for (size_t i = 0; i < COUNT(files); i++)
        if (text_equal(files[i].name, name))
            return &files[i];
    return NULL;
}

/* False, with nothing done, if the request is not for the console. */
static bool serve(struct http_exchange *exchange, const struct http_request *request)
{
    if (!text_equal(request->method, "GET"))
        return false;
    if (text_equal(request->path, "/") || text_equal(request->path, "/console")) {
        http_add_header(exchange, "Location", CONSOLE_PATH);
        http_respond(exchange, 302, "text/plain", bytes_of_text("The console is at " CONSOLE_PATH "\n"));
        return true;
    }
    const struct file *file = find_file(request->path);
    if (!file)
        return false;
    for (size_t i = 0; i < COUNT(guards); i++)
        http_add_header(exchange, guards[i].name, guards[i].value);
    http_respond(exchange, 200, file->type, bytes_of_text(file->content));
    return true;
}

static void handle(struct http_exchange *exchange, const struct http_request *request, void *context)
{
    const struct http_handler *rest = context;
    if (!serve(exchange, request))
        rest->handle(exchange, request, rest->context);
}

struct http_handler console_handler(struct http_handler *rest)
{
    return (struct http_handler){handle, rest->refuse, rest};
}
