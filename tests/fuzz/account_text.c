/* Whatever is accepted as a sum of money or as a day is written back as the same. */
#include "account/price.h"
#include "account/usage.h"
#include "base/memory.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = memory_copy(data, size);
    int64_t first, second;
    if (price_parse(text, &first) && (!price_parse(price_text(first).text, &second) || first != second))
        abort();
    if (usage_parse_day(text, &first) && (first < 0 || !text_equal(usage_day_text(first).text, text)))
        abort();
    return 0;
}
