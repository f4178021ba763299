/* A multipart body, or a gzipped one, reads the same however it is cut into pieces. The first line is its
 * Content-Type. */
#include <string.h>

#include "api/e2b/gunzip.h"
#include "api/e2b/multipart.h"
#include "base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct feed {
    struct reader reader;
    size_t step;
};

static bool give(void *context, struct bytes *piece, struct error *err)
{
    (void)err;
    struct feed *feed = context;
    *piece = reader_bytes(&feed->reader, MIN(feed->step, feed->reader.rest.length));
    return true;
}

static bool drain(struct source source, struct buffer *out, struct error *err)
{
    for (struct bytes piece; source.read(source.context, &piece, err);) {
        if (piece.length == 0)
            return true;
        buffer_put(out, piece.data, piece.length);
    }
    return false;
}

static bool read_form(const char *type, struct source body, struct buffer *out)
{
    struct error err;
    AUTO_MULTIPART form = {0};
    if (!multipart_begin(&form, type, body, &err))
        return false;
    for (bool found; multipart_next(&form, &found, &err);) {
        if (!found)
            return true;
        buffer_put_string(out, buffer_text(&form.name));
        buffer_put_string(out, buffer_text(&form.filename));
        if (!drain(multipart_content(&form), out, &err))
            break;
    }
    return false;
}

static bool read_body(const char *type, struct bytes body, size_t step, struct buffer *out)
{
    struct source source = {give, &(struct feed){{body}, step}};
    if (*type)
        return read_form(type, source, out);
    struct error err;
    AUTO(gunzip) gunzip = gunzip_new(source);
    return drain(gunzip_source(gunzip), out, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = size > 0 ? memchr(data, '\n', size) : NULL;
    if (!end)
        return 0;
    AUTO_FREE char *type = memory_copy(data, (size_t)(end - data));
    struct bytes body = {end + 1, size - (size_t)(end + 1 - data)};
    AUTO_BUFFER whole = {0};
    AUTO_BUFFER pieces = {0};
    bool accepted = read_body(type, body, size, &whole);
    if (accepted != read_body(type, body, 1 + size % 7, &pieces)
        || (accepted
            && (whole.length != pieces.length
                || memcmp(buffer_text(&whole), buffer_text(&pieces), whole.length) != 0)))
        abort();
    return 0;
}
