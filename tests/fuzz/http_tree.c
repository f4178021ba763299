/* Whatever the stream, the parser's items keep the promises of tree.h. */
#include "http/tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(tree_parser) parser = tree_parser_new();
    struct bytes input = {data, size};
    struct tree_item item;
    struct error err;
    uint64_t owed = 0;
    for (bool first = true; input.length > 0 && tree_parse(parser, &input, &item, &err); first = false) {
        if (item.type == TREE_DATA ? item.data.length > owed : owed > 0)
            abort();
        if (item.type == TREE_ENTRY && (first ? *item.entry.path : !message_path_descends(item.entry.path)))
            abort();
        owed = item.type == TREE_DATA ? owed - item.data.length : item.entry.size;
    }
    return 0;
}
