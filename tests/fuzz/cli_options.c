/* Any command line, with its words separated by NULs, is refused or else gives a request or an error. */
#include <string.h>

#include "base/memory.h"
#include "cli/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = memory_copy(data, size);
    AUTO_FREE char **words = memory_zeroed(size + 1, sizeof(*words));
    for (size_t at = 0, count = 0; at < size; at += strlen(text + at) + 1)
        words[count++] = text + at;

    struct cli_call call;
    struct error err;
    json_auto_t *body = json_object();
    if (cli_parse(&cli_run, words, &call, &err) && !call.wants_help) {
        if (call.operand_count == 0 || !*call.operands[0])
            abort();
        for (size_t i = 0; i < CLI_MAX_TABLES && cli_run.options[i]; i++)
            if (!request_put_options(body, &call, cli_run.options[i], &err))
                break;
    }
    cli_call_free(&call);
    return 0;
}
