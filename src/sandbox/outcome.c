#include "sandbox/outcome.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "wire/machine.h"

#define KEPT_OUTPUT (8 * KIB)

/* What Python, Node, Bun and the shells print. The one nearest the end of the output wins, because a
 * traceback's last error is the one that ended the program. */
static const struct {
    const char *text;
    const char *outcome;
} signs[] = {
    {"ModuleNotFoundError: ", "missing_import"},
    {"ImportError: ", "missing_import"},
    {": No module named ", "missing_import"},
    {"Cannot find module ", "missing_import"},
    {"Cannot find package ", "missing_import"},
    {"SyntaxError: ", "syntax_error"},
    {"IndentationError: ", "syntax_error"},
    {"TabError: ", "syntax_error"},
    {": syntax error", "syntax_error"},
    {": Syntax error", "syntax_error"},
    {": unexpected EOF while looking", "syntax_error"},
    {"Traceback (most recent call last):", "exception"},
};

void evidence_free(struct evidence *evidence)
{
    for (size_t i = 0; i < COUNT(evidence->last_output); i++)
        buffer_free(&evidence->last_output[i]);
}

void evidence_note_output(struct evidence *evidence, const struct message_output *output)
{
    struct buffer *kept = &evidence->last_output[output->channel == OUTPUT_STDERR];
    size_t length = MIN(output->data.length, KEPT_OUTPUT);
    if (length > 0)
        buffer_put(kept, output->data.data + output->data.length - length, length);
    if (kept->length > KEPT_OUTPUT)
        buffer_drop(kept, kept->length - KEPT_OUTPUT);
}

static const char *read_signs(struct bytes output)
{
    for (size_t start = output.length, end = start; end > 0; end = start ? --start : 0) {
        while (start > 0 && output.data[start - 1] != '\n')
            start--;
        /* An indented line quotes the program's source. */
        struct bytes line = {output.data + start, end - start};
        for (size_t i = 0; i < COUNT(signs) && line.length > 0 && line.data[0] != ' '; i++)
            if (bytes_contain(line, signs[i].text))
                return signs[i].outcome;
    }
    /* JavaScript's stack trace has no heading. */
    return bytes_contain(output, "\n    at ") ? "exception" : NULL;
}

static bool mentions(const struct evidence *evidence, const char *text)
{
    return bytes_contain(buffer_bytes(&evidence->last_output[1]), text);
}

static bool has_complained(const struct evidence *evidence)
{
    return mentions(evidence, "o space left on device");
}

/* A write to a mapped file cannot fail in any other way than by SIGBUS. */
bool evidence_suggests_no_room(const struct evidence *evidence)
{
    return has_complained(evidence) || evidence->exit.code == 128 + SIGBUS;
}

static const char *find_limit(const struct evidence *evidence)
{
    const struct launch_usage *before = &evidence->before, *after = &evidence->after;
    if (evidence->exit.timed_out)
        return "time";
    if (after->memory_kills > before->memory_kills)
        return "memory";
    if (after->refused_forks > before->refused_forks)
        return "processes";

    /* Many programs remove what they wrote before they give up, so neither need be full any more. */
    bool full = after->disk_free_bytes < OUTCOME_FULL_BYTES;
    bool failed = evidence->exit.code != 0;
    if (full && (has_complained(evidence) || before->disk_free_bytes >= OUTCOME_FULL_BYTES))
        return "disk";
    if (evidence->shared_memory_full)
        return "shared_memory";
    if (failed && has_complained(evidence))
        return mentions(evidence, MACHINE_SHARED_MEMORY "/") ? "shared_memory" : "disk";
    return "";
}

struct command_ending outcome_judge(const struct evidence *evidence)
{
    const char *limit = find_limit(evidence), *outcome;
    if (evidence->exit.timed_out)
        outcome = "timeout";
    else if (evidence->exit.code == 0)
        outcome = "ok";
    else if (*limit)
        outcome = "resource_kill";
    else if (evidence->verdict)
        outcome = evidence->verdict;
    else
        outcome = read_signs(buffer_bytes(&evidence->last_output[1]))
            ?: read_signs(buffer_bytes(&evidence->last_output[0]))
            ?: "failed";

    struct command_ending ending = {
        .exit_code = evidence->exit.timed_out ? OUTCOME_TIMEOUT_EXIT_CODE : evidence->exit.code,
        .duration_ms = (int64_t)evidence->exit.duration_ms,
    };
    snprintf(ending.outcome, sizeof(ending.outcome), "%s", outcome);
    snprintf(ending.limit, sizeof(ending.limit), "%s", limit);
    return ending;
}

void outcome_explain_limit(const struct command_ending *ending, const struct sandbox_record *sandbox,
                           int64_t timeout_ms, struct buffer *out)
{
    if (text_equal(ending->limit, "time"))
        buffer_put_format(out, "The command was killed at its time limit of %g s (timeout_seconds).",
                          (double)timeout_ms / (double)CLOCK_SECOND);
    else if (text_equal(ending->limit, "memory"))
        buffer_put_format(out, "A process was killed at the sandbox's memory limit of %u MiB (memory_mib).",
                          sandbox->memory_mib);
    else if (text_equal(ending->limit, "processes"))
        buffer_put_format(out, "The sandbox reached its limit of %u processes and threads (max_processes).",
                          sandbox->max_processes);
    else if (text_equal(ending->limit, "shared_memory"))
        buffer_put_format(out, MACHINE_SHARED_MEMORY " reached its limit of %u MiB (half of memory_mib).",
                          sandbox->memory_mib / 2);
    else if (text_equal(ending->limit, "disk"))
        buffer_put_format(out, "The sandbox's disk reached its limit of %u MiB (disk_mib).",
                          sandbox->disk_mib);
}
