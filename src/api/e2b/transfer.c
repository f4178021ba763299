/* Files' contents, up and down. */
#include <ctype.h>
#include <string.h>

#include "api/e2b/gunzip.h"
#include "api/e2b/internal.h"
#include "api/e2b/multipart.h"

#define PARAMETERS "path username signature signature_expiration"
#define METADATA_PREFIX "X-Metadata-"
#define MAX_FILES 10000

static bool download(struct call *call, struct error *err)
{
    const char *path = "";
    AUTO_E2B_FILE file = {0};
    return field_read_query(call->query, FIELDS({"path", FIELD_TEXT, &path}), err)
           && e2b_file_begin(call, &file, path, err) && e2b_file_send(call, &file.call, err);
}

static bool read_metadata(const struct call *call, struct buffer *lines, struct error *err)
{
    const struct http_head *head = http_request_head(call->exchange);
    for (const struct http_field *field = head->fields; field < head->fields + head->field_count; field++) {
        if (strncasecmp(field->name, METADATA_PREFIX, strlen(METADATA_PREFIX)) != 0)
            continue;
        for (const char *at = field->name + strlen(METADATA_PREFIX); *at; at++)
            buffer_put_u8(lines, (uint8_t)tolower((unsigned char)*at));
        buffer_put_format(lines, "=%s\n", field->value);
    }
    return lines->length <= MESSAGE_MAX_ATTRIBUTES
           || error_set(err, ERROR_INVALID_REQUEST, "A file's metadata can have %zu bytes in all",
                        MESSAGE_MAX_ATTRIBUTES);
}

static bool add_written(void *written, const struct message_entry *entry, struct error *err)
{
    (void)err;
    AUTO_JSON whole = e2b_describe_entry(entry, entry->path);
    json_t *metadata = json_object_get(whole, "metadata");
    json_array_append_new(written, json_pack("{s:O, s:O, s:s, s:O*}", "name", json_object_get(whole, "name"),
                                             "path", json_object_get(whole, "path"), "type", "file",
                                             "metadata", json_object_size(metadata) > 0 ? metadata : NULL));
    return true;
}

static bool write_file(struct call *call, const char *path, struct source content, json_t *written,
                       struct error *err)
{
    AUTO_E2B_FILE file = {0};
    AUTO_BUFFER metadata = {0};
    if (!*path)
        return error_set(err, ERROR_INVALID_REQUEST,
                         "Give the file's path, as a parameter or as its filename");
    if (!e2b_file_begin(call, &file, path, err) || !read_metadata(call, &metadata, err))
        return false;
    file.call.request.flags |= FILE_SET_ATTRIBUTES;
    file.call.request.other = buffer_text(&metadata);
    file.call.listener = (struct file_listener){add_written, .context = written};
    return files_write(&file.call, content, err);
}

/* `path` comes before a part's own name, so a signed URL writes only where it says. */
static bool write_parts(struct call *call, const char *path, const char *type, struct source body,
                        json_t *written, struct error *err)
{
    AUTO_MULTIPART form = {0};
    if (!multipart_begin(&form, type, body, err))
        return false;
    for (bool found; multipart_next(&form, &found, err);) {
        if (!found)
            return json_array_size(written) > 0
                   || error_set(err, ERROR_INVALID_REQUEST, "The body has no part named \"file\"");
        if (!text_equal(buffer_text(&form.name), "file"))
            continue;
        if (json_array_size(written) == (*path ? 1 : MAX_FILES))
            return error_set(err, ERROR_INVALID_REQUEST,
                             "An upload can have %d files, and only one if it is given a path", MAX_FILES);
        if (!write_file(call, *path ? path : buffer_text(&form.filename), multipart_content(&form), written,
                        err))
            break;
    }
    return false;
}

static bool upload(struct call *call, struct error *err)
{
    const char *path = "", *type = http_header(call->exchange, "Content-Type") ?: "";
    const char *encoding = http_header(call->exchange, "Content-Encoding") ?: "identity";
    bool packed = strcasecmp(encoding, "gzip") == 0;
    if (!field_read_query(call->query, FIELDS({"path", FIELD_TEXT, &path}), err))
        return false;
    if (!packed && strcasecmp(encoding, "identity") != 0)
        return e2b_unsupported(err, "that Content-Encoding", "Use gzip, or none.");

    AUTO(gunzip) gunzip = packed ? gunzip_new(call_body(call)) : NULL;
    struct source body = gunzip ? gunzip_source(gunzip) : call_body(call);
    AUTO_JSON written = json_array();
    return (strncasecmp(type, "multipart/", strlen("multipart/")) == 0
                ? write_parts(call, path, type, body, written, err)
                : write_file(call, path, body, written, err))
           && call_reply(call, 200, TAKE(written));
}

const struct route e2b_transfer_routes[] = {
    {"GET", "/files", download, PARAMETERS, .needs = PERMISSION_USE},
    {"POST", "/files", upload, PARAMETERS, .raw_body = true, .needs = PERMISSION_USE},
    {NULL},
};
