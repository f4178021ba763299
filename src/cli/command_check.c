/* `sandpen check`, which hands over to the checker in the Python package. */
#include "base/memory.h"
#include "cli/checker.h"
#include "cli/output.h"

#define MAX_WORDS 8

static bool run(struct cli_call *call, struct error *err)
{
    const char *words[MAX_WORDS] = {0};
    size_t count = 0;
    const char *file = cli_text(call, "policy");
    AUTO_FREE char *policy = file ? memory_format("--policy=%s", file) : NULL;
    if (policy)
        words[count++] = policy;
    if (cli_flag(call, "json"))
        words[count++] = "--json";
    if (cli_flag(call, "require-resolved"))
        words[count++] = "--require-resolved";
    words[count++] = "--";
    words[count] = call->operands[0];
    return checker_become(words, err);
}

static const struct cli_option options[] = {
    {"policy", CLI_TEXT, "FILE", "Hold every crew to the policy in this JSON file, and to none in the code"},
    {"require-resolved", CLI_FLAG, NULL, "Also fail if anything could not be worked out"},
    {0},
};

const struct cli_command cli_check = {
    .name = "check",
    .summary = "Review a CrewAI project for outside text that can reach execution",
    .operands = "PATH",
    .details = "PATH is a folder, a Python file or a crew.jsonc. None of its code is run, and no server is\n"
               "needed. It exits with 1 if there is a violation.",
    .example = "sandpen check .",
    .options = {options, output_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
