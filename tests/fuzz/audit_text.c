/* Whatever the bytes, a record's line is printable JSON, a module's name is plain, and a time is positive. */
#include <string.h>

#include "audit/imports.h"
#include "audit/line.h"
#include "audit/moment.h"
#include "base/memory.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = memory_copy(data, size);
    AUTO_BUFFER line = {0};
    line_put(&line, &(struct audit_row){1, 1, "a.b", "", "", "", text, text, "", "", "0", "0", "{}"});
    for (size_t i = 0; i + 1 < line.length; i++)
        if (line.data[i] < ' ' || line.data[i] > '~')
            abort();
    json_auto_t *record = json_loads(buffer_text(&line), 0, NULL);
    const char *agent = json_string_value(json_object_get(record, "agent")) ?: "";
    if (!record || (text_is_utf8(bytes_of_text(text)) && !text_equal(agent, text)))
        abort();

    struct module module = imports_find((struct bytes){data, size});
    if (strpbrk(module.text, " \n'\"$`;.\\\033") || !text_is_utf8(bytes_of_text(module.text)))
        abort();

    int64_t moment;
    struct error err;
    if (moment_parse("since", text, 1, &moment, &err) && moment <= 0)
        abort();
    return 0;
}
