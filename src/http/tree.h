/* The form in which a file or a folder crosses HTTP (application/x-sandpen-tree): a JSON line for each entry,
 * followed by a file's bytes, and a last line that marks the end. docs/openapi.yaml has the fields. */
#pragma once

#include "base/error.h"
#include "wire/message.h"

#define TREE_CONTENT_TYPE "application/x-sandpen-tree"
#define TREE_MAX_LINE (32 * KIB)
#define TREE_MAX_DEPTH 256

/* An entry of type ENTRY_OTHER is written as "skipped". A file's bytes must follow. */
void tree_put_entry(struct buffer *out, const struct message_entry *entry);
void tree_put_end(struct buffer *out);

enum tree_item_type {
    TREE_NEED_MORE, /* The input is used up. */
    TREE_ENTRY,     /* The first has the path "", and the path of every other one descends. */
    TREE_DATA,      /* The next bytes of the last entry's file. */
    TREE_END,
};

struct tree_item {
    enum tree_item_type type;
    struct message_entry entry; /* valid until the next call */
    struct bytes data;          /* points into the input */
};

struct tree_parser;

struct tree_parser *tree_parser_new(void);
void tree_parser_free(struct tree_parser *parser);
DEFINE_AUTO(tree_parser, tree_parser_free)

/* Takes the next item from the front of `input`. Fails with ERROR_INVALID_REQUEST for a malformed stream, and
 * with the sender's own error for a line that carries one. */
MUST_USE bool tree_parse(struct tree_parser *parser, struct bytes *input, struct tree_item *item,
                         struct error *err);
