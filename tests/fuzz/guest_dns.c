/* A query that is taken is answered within one small packet, and its name comes back from its stand-in. */
#include "guest/dns.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dns_query query;
    if (!dns_parse_query((struct bytes){data, size}, &query))
        return 0;
    AUTO_BUFFER answer = {0};
    uint32_t address = dns_stand_in_for(query.name);
    dns_put_answer(&answer, &query, DNS_NO_ERROR, address);
    if (answer.length > 512 || strcmp(dns_name_behind(address), query.name) != 0)
        abort();
    return 0;
}
