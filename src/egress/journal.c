/* Recording what sandboxes do on the network: for good in the store, and for the moment in commands' results.
 */
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "egress/internal.h"
#include "store/network_record.h"

#define KEPT_RECORDS 10000
#define RECORDS_PER_TRIM 256

static bool add_once(json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_string_value(json_array_get(list, i)), text))
            return false;
    return json_array_append_new(list, json_string(text)) == 0;
}

bool journal_record(struct link *link, enum journal_event event, const char *secret)
{
    if (event == JOURNAL_SECRET_USED && !add_once(link->used, secret))
        return true;
    struct network *network = link->network;
    struct store *store = network->egress->store;
    struct address_text address = address_text(&link->attempt.address);
    struct connection_record record = {
        .id = link->id,
        .sandbox_id = network->sandbox_id,
        .host = link->target.host,
        .port = link->target.port,
        .address = link->attempt.resolved ? address.text : "",
        .verdict = verdict_name(link->verdict),
        .started_at = link->started_at,
        .ended_at = event == JOURNAL_ENDED ? clock_wall() : 0,
        .bytes_sent = link->bytes[0],
        .bytes_received = link->bytes[1],
        .secrets = link->used,
    };
    struct error err;
    bool trim = event == JOURNAL_ENDED && ++network->recorded % RECORDS_PER_TRIM == 0;
    if (store_put_connection(store, &record, &err)
        && (!trim || store_trim_connections(store, network->sandbox_id, KEPT_RECORDS, &err)))
        return true;
    error_fill_context(&err, "Recording a connection of %s", id_text(ID_SANDBOX, network->sandbox_id).text);
    log_error(&err);
    return false;
}

void journal_note_block(struct network *network, const struct target *target, enum verdict verdict)
{
    if (!verdict_reason(verdict))
        return;
    if (!network->blocks)
        network->blocks = memory_zeroed(NETWORK_REMEMBERED_BLOCKS, sizeof(struct block));
    struct block *place = network->blocks;
    for (struct block *block = place; block < network->blocks + NETWORK_REMEMBERED_BLOCKS; block++) {
        if (text_equal(block->target.host, target->host)) {
            place = block;
            break;
        }
        if (block->mark < place->mark)
            place = block;
    }
    *place = (struct block){*target, verdict, ++network->mark};
}

uint64_t network_mark(struct network *network)
{
    LOCKED(&network->lock);
    return network->mark;
}

void network_explain_blocks(struct network *network, uint64_t mark, json_t *hosts, struct buffer *message)
{
    LOCKED(&network->lock);
    bool lasting = false;
    for (size_t i = 0; network->mark > mark && i < NETWORK_REMEMBERED_BLOCKS; i++) {
        const struct block *block = &network->blocks[i];
        if (block->mark <= mark)
            continue;
        json_array_append_new(hosts, json_string(block->target.host));
        buffer_put_format(message, "%sSandpen blocked %s: %s.", message->length ? " " : "",
                          target_text(&block->target).text, verdict_reason(block->verdict));
        lasting = lasting || block->verdict != VERDICT_TOO_MANY;
    }
    if (lasting)
        buffer_put_text(message, " Trying again will not help.");
}
