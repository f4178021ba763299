#include "cli/tally.h"

#include "base/text.h"
#include "cli/output.h"

void tally_free(struct tally *tally)
{
    progress_end(&tally->progress);
    json_decref(tally->named);
}

void tally_skip(struct tally *tally, const char *path, const char *why)
{
    progress_clear(&tally->progress);
    if (tally->skipped == TALLY_MAX_NAMED)
        output_notice("skipped more, which are not named");
    if (tally->skipped++ >= TALLY_MAX_NAMED)
        return;
    output_notice("skipped %s: %s", *path ? path : ".", why);

    AUTO_BUFFER text = {0};
    text_put_utf8(&text, bytes_of_text(path));
    if (!tally->named)
        tally->named = json_array();
    json_array_append_new(tally->named, json_string(buffer_text(&text)));
}

json_t *tally_json(const struct tally *tally)
{
    return json_pack("{s:I, s:I, s:o, s:I}", "entries", (json_int_t)tally->entries, "bytes",
                     (json_int_t)tally->progress.bytes, "skipped",
                     tally->named ? json_incref(tally->named) : json_array(), "skipped_count",
                     (json_int_t)tally->skipped);
}
