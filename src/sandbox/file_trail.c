#include "sandbox/file_trail.h"

#include <openssl/sha.h>

#include "base/memory.h"
#include "sandbox/internal.h"
#include "sandbox/trail.h"

static struct audit_event file_event(const struct file_call *call, const char *type, const char *path,
                                     json_t *detail)
{
    json_object_set_new(detail, "path", audit_text(path));
    json_object_set_new(detail, "user", audit_text(call->request.user));
    return trail_event(call->sandbox, type, path, detail);
}

static bool record(const struct file_call *call, const char *type, const char *path, json_t *detail,
                   struct error *err)
{
    struct audit_event event = file_event(call, type, path, detail);
    return audit_record(call->sandbox->all->store, &event, err);
}

void file_trail_free(struct file_trail *trail)
{
    buffer_free(&trail->path);
    EVP_MD_CTX_free(trail->hash);
}

static void begin(struct file_trail *trail, const char *inner)
{
    buffer_clear(&trail->path);
    buffer_put_format(&trail->path, "%s%s%s", trail->call->request.path, *inner ? "/" : "", inner);
    trail->bytes = 0;
    trail->hash = trail->hash ?: EVP_MD_CTX_new();
    if (!trail->hash || !EVP_DigestInit_ex(trail->hash, EVP_sha256(), NULL))
        abort();
}

static void add(struct file_trail *trail, struct bytes data)
{
    trail->bytes += data.length;
    if (!EVP_DigestUpdate(trail->hash, data.data, data.length))
        abort();
}

static bool finish(struct file_trail *trail, struct error *err)
{
    uint8_t hash[SHA256_DIGEST_LENGTH];
    if (!EVP_DigestFinal_ex(trail->hash, hash, NULL))
        abort();
    AUTO_BUFFER hex = {0};
    for (size_t i = 0; i < sizeof(hash); i++)
        buffer_put_format(&hex, "%02x", hash[i]);
    return record(trail->call, "file.written", buffer_text(&trail->path),
                  json_pack("{s:I, s:s}", "bytes", (json_int_t)trail->bytes, "sha256", buffer_text(&hex)),
                  err);
}

bool file_trail_take_piece(struct file_trail *trail, struct bytes piece, struct error *err)
{
    if (!trail->hash)
        begin(trail, "");
    add(trail, piece);
    return piece.length > 0 || finish(trail, err);
}

bool file_trail_take_item(struct file_trail *trail, const struct tree_item *item, struct error *err)
{
    if (item->type == TREE_DATA) {
        add(trail, item->data);
        trail->left -= item->data.length;
        return trail->left > 0 || item->data.length == 0 || finish(trail, err);
    }
    if (item->type != TREE_ENTRY)
        return true;
    begin(trail, item->entry.path);
    trail->left = item->entry.size;
    if (item->entry.type == ENTRY_SYMLINK)
        return record(trail->call, "file.linked", buffer_text(&trail->path),
                      json_pack("{s:o}", "to", audit_text(item->entry.target)), err);
    return item->entry.type != ENTRY_FILE || trail->left > 0 || finish(trail, err);
}

bool file_trail_request(const struct file_call *call, enum message_type type, struct error *err)
{
    const char *path = call->request.path;
    if (type == REQUEST_RENAME)
        return record(call, "file.renamed", path, json_pack("{s:o}", "to", audit_text(call->request.other)),
                      err);
    return type == REQUEST_STAT
           || record(call, type == REQUEST_REMOVE ? "file.removed" : "file.folder_made", path, json_object(),
                     err);
}

bool file_trail_fail(const struct file_call *call, const struct error *failure)
{
    struct audit_event event = file_event(call, "file.failed", call->request.path,
                                          json_pack("{s:o}", "message", audit_text(failure->message)));
    audit_note(call->sandbox->all->store, &event);
    return false;
}
