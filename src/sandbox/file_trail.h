/* What the audit trail is told about files. A change is recorded before the guest can complete it. */
#pragma once

#include <openssl/evp.h>

#include "sandbox/files.h"

/* The file that is being sent. Set `call`; the rest starts as zero. */
struct file_trail {
    const struct file_call *call;
    struct buffer path;
    uint64_t bytes;
    uint64_t left; /* of a file in a tree */
    EVP_MD_CTX *hash;
};

#define AUTO_FILE_TRAIL __attribute__((cleanup(file_trail_free))) struct file_trail

void file_trail_free(struct file_trail *trail);
/* Follows the call's one file, and records it at the empty piece that ends it. */
MUST_USE bool file_trail_take_piece(struct file_trail *trail, struct bytes piece, struct error *err);
/* Follows a tree, and records each link, and each file at its last byte. */
MUST_USE bool file_trail_take_item(struct file_trail *trail, const struct tree_item *item, struct error *err);
/* Records the request if it makes a folder, renames or removes. */
MUST_USE bool file_trail_request(const struct file_call *call, enum message_type type, struct error *err);
/* Notes that a change did not complete. Always false. */
bool file_trail_fail(const struct file_call *call, const struct error *failure);
