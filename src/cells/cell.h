/* Notebook cells: Python code that keeps its variables and gives rich results. Every dialect of the API goes
 * through here. All bytes in a result come from the sandbox: text need not be UTF-8, nor a PNG a PNG. */
#pragma once

#include "cells/context.h"
#include "sandbox/command.h"

#define CELL_MAX_CODE (4 * MIB)
#define CELL_DEFAULT_RESULT_BYTES (16 * MIB)
#define CELL_MAX_RESULT_BYTES (64 * MIB)
/* The cell's value is kept besides. */
#define CELL_MAX_DISPLAYS 256

#define CELL_DATA_VARIABLE "SANDPEN_CHARTS"

/* The numbers are those of the hub's protocol. */
enum cell_format {
    CELL_TEXT,
    CELL_PNG,
    CELL_JPEG,
    CELL_GIF,
    CELL_SVG,
    CELL_HTML,
    CELL_MARKDOWN,
    CELL_LATEX,
    CELL_JSON,
    CELL_JAVASCRIPT,
    CELL_PDF,
    CELL_CHART, /* These two are JSON, and come only from a context with CELL_DATA_VARIABLE. */
    CELL_TABLE,
    CELL_FORMAT_COUNT,
};

enum cell_error_part {
    CELL_ERROR_NAME,
    CELL_ERROR_VALUE,
    CELL_ERROR_TRACEBACK,
    CELL_ERROR_PART_COUNT,
};

struct cell_format_info {
    const char *name;
    bool binary;
};

extern const struct cell_format_info cell_formats[CELL_FORMAT_COUNT];

/* One thing that a cell showed, in each format that it has. Long text loses its middle. Any other format is
 * whole or, as half of it would be of no use, omitted. */
struct cell_display {
    bool main; /* It is the value of the cell's last expression. */
    bool text_cut;
    struct {
        enum {
            CELL_ABSENT,
            CELL_PRESENT,
            CELL_OMITTED
        } state;
        struct buffer content;
    } formats[CELL_FORMAT_COUNT];
};

struct cell_options {
    const char *code;
    const char *context; /* This and the next two may be NULL. */
    const char *language;
    json_t *env;        /* for this cell alone */
    int64_t timeout_ms; /* for its wait behind other cells, and again for its run; 0 for none */
    size_t max_output;  /* kept of each stream, each result's text and each part of the error */
    size_t max_results; /* bytes, of all results together */
};

#define CELL_DEFAULTS \
    ((struct cell_options){.timeout_ms = COMMAND_DEFAULT_TIMEOUT_MS, \
                           .max_output = COMMAND_DEFAULT_OUTPUT, \
                           .max_results = CELL_DEFAULT_RESULT_BYTES})

/* Follows a cell. If a callback fails, so does the call. Output may split a character. */
struct cell_listener {
    bool (*started)(void *context, uint64_t id, struct error *err);
    bool (*output)(void *context, const struct message_output *output, struct error *err);
    bool (*display)(void *context, const struct cell_display *display, struct error *err);
    void *context;
};

struct cell_result {
    /* As for a command. The exit code is 0, 1 after an error, or that of an interpreter that died. */
    struct command_result command;
    uint64_t execution_count;
    bool interrupted; /* by context_interrupt */
    bool state_lost;  /* The variables of earlier cells were lost, before this cell or during it. */

    struct cell_display *displays;
    size_t display_count;
    uint64_t omitted_displays;

    struct capture error[CELL_ERROR_PART_COUNT]; /* There is one if its name has any bytes. */
};

#define AUTO_CELL_RESULT __attribute__((cleanup(cell_result_free))) struct cell_result

void cell_result_free(struct cell_result *result);
/* Whether anything was cut or omitted. */
bool cell_result_is_truncated(const struct cell_result *result);

/* Records a cell among the sandbox's commands, and runs it to its end. An error, a timeout and a crash are
 * results; if the call fails, the cell is interrupted. `listener` may be NULL. */
MUST_USE bool cell_run(struct sandbox *sandbox, const struct caller *caller,
                       const struct cell_options *options, const struct cell_listener *listener,
                       struct cell_result *result, const struct patience *patience, struct error *err);
