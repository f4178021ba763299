/* Naming how a command ended. Memory, processes and time are judged from outside the sandbox. The rest rests
 * on the command's own output, so it is a help to the reader and not evidence. */
#pragma once

#include "store/command_record.h"
#include "store/sandbox_record.h"
#include "wire/message.h"

#define OUTCOME_TIMEOUT_EXIT_CODE 124
/* A file system with less room than this is full. */
#define OUTCOME_FULL_BYTES MIB

struct evidence {
    struct message_exit exit;
    struct buffer last_output[2]; /* the ends of stdout and stderr */
    struct launch_usage before;
    struct launch_usage after;
    bool shared_memory_full; /* Worth finding out only if evidence_suggests_no_room. */
    const char *verdict; /* If set, the outcome of a failure at no limit, in place of what the output says. */
};

void evidence_free(struct evidence *evidence);
void evidence_note_output(struct evidence *evidence, const struct message_output *output);
/* Whether the command ended as it would if some file system were full. */
bool evidence_suggests_no_room(const struct evidence *evidence);

struct command_ending outcome_judge(const struct evidence *evidence);
/* Appends a sentence on the limit that `ending` names, and how to raise it. */
void outcome_explain_limit(const struct command_ending *ending, const struct sandbox_record *sandbox,
                           int64_t timeout_ms, struct buffer *out);
