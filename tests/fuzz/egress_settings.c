/* Hosts, patterns, sandpen.conf and the host's own settings. */
#include <string.h>

#include "base/memory.h"
#include "egress/host.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct target target, again;
    AUTO_FREE char *text = memory_copy(data, size);
    AUTO(config) config = config_parse((struct bytes){data, size}, &err);
    free(host_find_setting(text, "index-url"));
    free(host_find_archive(text, "-updates"));
    AUTO_FREE char *url = host_clean_url(text, &target);
    if (url && strpbrk(url, "@?\r\n"))
        abort();

    AUTO_PATTERNS patterns = {0};
    json_auto_t *list = json_pack("[s]", text);
    bool is_pattern = patterns_add(&patterns, list, NULL, &err);
    if (!target_parse_authority(text, 0, &target))
        return 0;
    if (!target_parse_authority(target_text(&target).text, 0, &again) || strcmp(target.host, again.host) != 0
        || (is_pattern && !patterns_cover(&patterns, PATTERN_ALL, &target)))
        abort();
    return 0;
}
