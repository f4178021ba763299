/* `sandpen check`, which hands over to the checker in the Python package. */
#include <string.h>

#include "base/io.h"
#include "base/memory.h"
#include "cli/output.h"
#include "cli/program.h"

#define MAX_WORDS 10

/* From the programs' folder: in an installed package, in build/, then in one of the builds in .dev/. */
static const char *const checker_places[] = {
    "../checker/__main__.py",
    "../python/sandpen/checker/__main__.py",
    "../../python/sandpen/checker/__main__.py",
};

static char *find_checker(struct error *err)
{
    AUTO_FREE char *folder = io_sibling_program("sandpen", err);
    if (!folder)
        return NULL;
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < COUNT(checker_places); i++) {
        AUTO_FREE char *path = memory_format("%s/%s", folder, checker_places[i]);
        if (access(path, R_OK) == 0)
            return TAKE(path);
    }
    error_fill(err, ERROR_NOT_FOUND, "Sandpen's Python package is not beside %s", folder);
    error_fill_hint(err, "Use the `sandpen` command that `pip install` made.");
    return NULL;
}

/* Never from PATH, which may lead into the project that is being checked. */
static char *find_python(struct error *err)
{
    const char *named = cli_variable("SANDPEN_PYTHON");
    char *python = named ? memory_format("%s", named) : program_find("python3");
    if (python && python[0] == '/')
        return python;
    free(python);
    error_fill(err, ERROR_NOT_FOUND, "`sandpen check` found no Python");
    error_fill_hint(err, "Set SANDPEN_PYTHON to the whole path of one.");
    return NULL;
}

static bool run(struct cli_call *call, struct error *err)
{
    AUTO_FREE char *checker = find_checker(err);
    AUTO_FREE char *python = checker ? find_python(err) : NULL;
    if (!python)
        return false;

    /* -E, because PYTHONPATH often names the project. */
    const char *words[MAX_WORDS] = {python, "-E", checker};
    size_t count = 3;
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
    execv(python, (char *const *)words);
    return error_errno(err, "running %s", python);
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
