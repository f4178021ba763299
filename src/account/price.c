#include "account/price.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define DOLLAR 1000000
#define DIGITS "0123456789"

bool price_load_rates(struct config *config, struct rates *rates, struct error *err)
{
    uint64_t vcpu = (uint64_t)PRICE_DEFAULT_RATES.vcpu_hour_micros;
    uint64_t memory = (uint64_t)PRICE_DEFAULT_RATES.gib_hour_micros;
    if (!config_number(config, "cost.vcpu_hour_micros", 0, PRICE_MAX_RATE, &vcpu, err)
        || !config_number(config, "cost.gib_hour_micros", 0, PRICE_MAX_RATE, &memory, err))
        return false;
    *rates = (struct rates){(int64_t)vcpu, (int64_t)memory};
    return true;
}

__int128 price_exact(const struct rates *rates, uint32_t memory_mib, int64_t milliseconds, int64_t cpu_us)
{
    return ((__int128)cpu_us * 1024 * rates->vcpu_hour_micros)
           + ((__int128)milliseconds * 1000 * memory_mib * rates->gib_hour_micros);
}

__int128 price_worst(const struct rates *rates, uint32_t vcpu, uint32_t memory_mib, int64_t milliseconds)
{
    return price_exact(rates, memory_mib, milliseconds, milliseconds * 1000 * vcpu);
}

struct price_text price_text(int64_t micros)
{
    struct price_text price;
    uint64_t size = micros < 0 ? -(uint64_t)micros : (uint64_t)micros;
    int length = snprintf(price.text, sizeof(price.text), "%s$%" PRIu64 ".%06" PRIu64, micros < 0 ? "-" : "",
                          size / DOLLAR, size % DOLLAR);
    for (int spare = 4; spare > 0 && price.text[length - 1] == '0'; spare--)
        price.text[--length] = '\0';
    return price;
}

bool price_parse(const char *text, int64_t *micros)
{
    text += *text == '$';
    size_t whole = strspn(text, DIGITS);
    const char *fraction = text + whole + (text[whole] == '.');
    size_t decimals = strspn(fraction, DIGITS);
    if (whole + decimals == 0 || whole > 9 || decimals > 6 || fraction[decimals] != '\0')
        return false;
    *micros = 0;
    for (size_t i = 0; i < whole; i++)
        *micros = (*micros * 10) + (text[i] - '0');
    for (size_t i = 0; i < 6; i++)
        *micros = (*micros * 10) + (i < decimals ? fraction[i] - '0' : 0);
    return true;
}
