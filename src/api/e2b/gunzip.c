#include "api/e2b/gunzip.h"

#include <zlib.h>

#include "base/memory.h"

#define GZIP_ONLY (MAX_WBITS + 16)

struct gunzip {
    struct source packed;
    z_stream stream;
    bool whole; /* The input so far ends where a member does. */
    uint8_t room[64 * KIB];
};

struct gunzip *gunzip_new(struct source packed)
{
    struct gunzip *gunzip = NEW(struct gunzip);
    gunzip->packed = packed;
    if (inflateInit2(&gunzip->stream, GZIP_ONLY) != Z_OK)
        abort();
    return gunzip;
}

void gunzip_free(struct gunzip *gunzip)
{
    inflateEnd(&gunzip->stream);
    free(gunzip);
}

static bool read_unpacked(void *context, struct bytes *piece, struct error *err)
{
    struct gunzip *gunzip = context;
    z_stream *stream = &gunzip->stream;
    for (*piece = (struct bytes){gunzip->room, 0}; piece->length == 0;) {
        if (stream->avail_in == 0) {
            struct bytes input;
            if (!gunzip->packed.read(gunzip->packed.context, &input, err))
                return false;
            if (input.length == 0)
                return gunzip->whole || error_set(err, ERROR_INVALID_REQUEST, "The gzip body is cut short");
            stream->next_in = (Bytef *)input.data;
            stream->avail_in = (uInt)input.length;
        }
        stream->next_out = gunzip->room;
        stream->avail_out = sizeof(gunzip->room);
        int result = inflate(stream, Z_NO_FLUSH);
        gunzip->whole = result == Z_STREAM_END;
        if (gunzip->whole ? inflateReset(stream) != Z_OK : result != Z_OK)
            return error_set(err, ERROR_INVALID_REQUEST, "The body is not valid gzip");
        piece->length = sizeof(gunzip->room) - stream->avail_out;
    }
    return true;
}

struct source gunzip_source(struct gunzip *gunzip)
{
    return (struct source){read_unpacked, gunzip};
}
