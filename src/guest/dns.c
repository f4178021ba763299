/* RFC 1035, section 4.1. */
#include "guest/dns.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "wire/outbound.h"

#define MAX_LABEL 63
#define TYPE_A_CLASS_IN 0x00010001U
#define FLAG_ANSWER 0x80
#define FLAG_OPCODE 0x78
#define FLAG_RECURSION_DESIRED 0x01
#define FLAG_RECURSION_AVAILABLE 0x80
#define TIME_TO_LIVE 60

static struct stand_in {
    char *name;
    uint32_t address;
    uint64_t used;
} *stand_ins;
static size_t stand_in_count;
static uint64_t uses;

static bool read_name(struct reader *reader, char name[DNS_MAX_NAME + 1])
{
    size_t length = 0;
    bool plain = true;
    for (size_t size; (size = reader_u8(reader)) > 0;) {
        struct bytes label = reader_bytes(reader, size);
        if (reader->failed || size > MAX_LABEL || length + (length > 0) + size > DNS_MAX_NAME)
            return false;
        if (length > 0)
            name[length++] = '.';
        for (size_t i = 0; i < size; i++) {
            plain = plain && (isalnum(label.data[i]) || label.data[i] == '-' || label.data[i] == '_');
            name[length++] = (char)tolower(label.data[i]);
        }
    }
    name[plain ? length : 0] = '\0';
    return true;
}

bool dns_parse_query(struct bytes packet, struct dns_query *query)
{
    struct reader reader = {packet};
    struct bytes head = reader_bytes(&reader, sizeof(query->head));
    uint64_t counts = reader_u64(&reader);
    const uint8_t *question = reader.rest.data;
    if (reader.failed || (head.data[2] & (FLAG_ANSWER | FLAG_OPCODE)) || counts >> 48 != 1
        || !read_name(&reader, query->name))
        return false;
    query->wants_ipv4 = reader_u32(&reader) == TYPE_A_CLASS_IN;
    if (reader.failed)
        return false;
    query->question_length = (size_t)(reader.rest.data - question);
    memcpy(query->question, question, query->question_length);
    memcpy(query->head, head.data, head.length);
    return true;
}

void dns_put_answer(struct buffer *out, const struct dns_query *query, enum dns_code code, uint32_t address)
{
    buffer_put(out, query->head, 2);
    buffer_put_u8(out, FLAG_ANSWER | (query->head[2] & FLAG_RECURSION_DESIRED));
    buffer_put_u8(out, (uint8_t)(FLAG_RECURSION_AVAILABLE | code));
    buffer_put_u32(out, 1U << 16 | (address != 0)); /* questions, answers */
    buffer_put_u32(out, 0);
    buffer_put(out, query->question, query->question_length);
    if (address == 0)
        return;
    buffer_put(out, "\xc0\x0c", 2); /* the name in the question */
    buffer_put_u32(out, TYPE_A_CLASS_IN);
    buffer_put_u32(out, TIME_TO_LIVE);
    buffer_put(out, "\0\4", 2);
    buffer_put_u32(out, address);
}

static struct stand_in *find_address(uint32_t address)
{
    for (size_t i = 0; i < stand_in_count; i++)
        if (stand_ins[i].address == address)
            return &stand_ins[i];
    return NULL;
}

/* Addresses go round, so that a program which kept a forgotten one fails, and does not reach another host. */
static uint32_t next_address(void)
{
    static uint32_t last = OUTBOUND_LAST_STAND_IN;
    do
        last = last == OUTBOUND_LAST_STAND_IN ? OUTBOUND_FIRST_STAND_IN : last + 1;
    while ((uint8_t)last == 0 || (uint8_t)last == UINT8_MAX || find_address(last));
    return last;
}

uint32_t dns_stand_in_for(const char *name)
{
    size_t place = 0;
    for (size_t i = 0; i < stand_in_count; i++) {
        if (text_equal(stand_ins[i].name, name)) {
            stand_ins[i].used = ++uses;
            return stand_ins[i].address;
        }
        if (stand_ins[i].used < stand_ins[place].used)
            place = i;
    }
    uint32_t address = next_address();
    if (stand_in_count == DNS_MAX_STAND_INS) {
        free(stand_ins[place].name);
    } else {
        place = stand_in_count++;
        stand_ins = memory_resize(stand_ins, stand_in_count, sizeof(*stand_ins));
    }
    stand_ins[place] = (struct stand_in){memory_format("%s", name), address, ++uses};
    return address;
}

const char *dns_name_behind(uint32_t address)
{
    struct stand_in *found = find_address(address);
    if (!found)
        return NULL;
    found->used = ++uses;
    return found->name;
}
