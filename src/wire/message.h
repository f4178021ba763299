/* What the door's streams carry. The host opens a stream with a request. The guest ends its answer with
 * MESSAGE_DONE or MESSAGE_ERROR, which may come at any point, and then closes the stream. If the host closes
 * first, the guest abandons the work.
 *
 * Numbers here are stored in paused sandboxes, so they never change. A later version may add fields at the
 * end of a message, and decoders ignore bytes that they do not know. Decoded strings point into the payload.
 */
#pragma once

#include "wire/frame.h"

#define MESSAGE_MAX_PATH ((size_t)4095)
#define MESSAGE_MAX_USER ((size_t)64)
#define MESSAGE_MAX_ATTRIBUTES ((size_t)3072)
#define MESSAGE_MAX_TEXT ((size_t)512)
/* Linux's limit on one argument or variable. */
#define MESSAGE_MAX_ARGUMENT (128 * KIB - 1)
#define MESSAGE_MAX_COMMAND MIB
#define MESSAGE_MAX_AMENDMENTS (2 * MIB)
#define MESSAGE_MAX_DEPTH 64
#define MESSAGE_MAX_DATA (FRAME_MAX_PAYLOAD - 64)

enum message_type {
    MESSAGE_DONE = 16,
    MESSAGE_ERROR = 17,   /* struct message_error */
    MESSAGE_DATA = 18,    /* bytes */
    MESSAGE_END = 19,     /* No more MESSAGE_DATA or MESSAGE_ENTRY follows from the sender. */
    MESSAGE_STARTED = 20, /* u32 process id in the sandbox; 0 for a watch */
    MESSAGE_OUTPUT = 21,  /* struct message_output */
    MESSAGE_EXIT = 22,    /* struct message_exit */
    MESSAGE_ENTRY = 23,   /* struct message_entry */
    MESSAGE_CHANGE = 24,  /* struct message_change */

    /* Requests with a struct process_request. An unknown or forgotten process is ESRCH. */

    /* Host: DATA holding a struct command, END. Guest: STARTED, OUTPUT (foreground only), EXIT, DONE. Closing
     * the stream before EXIT kills a foreground command and all that it started; a background one runs on. */
    REQUEST_RUN = 64,
    /* Guest: EXIT once the process has ended, DONE. */
    REQUEST_WAIT = 65,
    /* Background only; `value` is an offset. Guest: OUTPUT from there or from the oldest kept, EXIT if it has
     * ended, DONE. With PROCESS_FOLLOW it goes on until the process ends. */
    REQUEST_OUTPUT = 66,
    /* Host: DATA, END. Guest: DONE once all is written, or EPIPE. PROCESS_CLOSE_INPUT closes stdin after END.
     */
    REQUEST_INPUT = 67,
    /* `value` is the signal. SIGKILL goes to all that the command started, others to its process group. */
    REQUEST_SIGNAL = 68,
    /* `value` is rows << 16 | columns. ENOTTY without a terminal. */
    REQUEST_RESIZE = 69,

    /* Requests about the machine. wire/machine.h has their payloads. */

    /* The first request to a machine that was restored. Guest: DONE, once it has the clock, the entropy, the
     * name and the limit. One that shares the host's kernel only writes the name to its files. */
    REQUEST_REFRESH = 88,
    /* No payload. Guest: DATA holding a struct machine_gauges, DONE. */
    REQUEST_GAUGES = 89,
    /* No payload. Guest: DONE, once its disk and volumes hold all their files and will not change until the
     * next REQUEST_REFRESH. One that shares the host's kernel leaves that to the launcher. */
    REQUEST_STILL = 90,
    /* A struct mounts (wire/mounts.h), once, to a machine that has just started with volumes. Guest: DONE. */
    REQUEST_MOUNT = 91,

    /* No payload. Host: DATA holding any number of struct message_amendment, END. Guest: DONE. */
    REQUEST_AMEND = 92,

    /* Requests with a struct file_request. */

    /* Guest: DATA, `length` bytes at most from `offset`, DONE. */
    REQUEST_READ = 96,
    /* Host: DATA, END. Guest: ENTRY, DONE. Makes parents. Without END, what was there stays as it was. */
    REQUEST_WRITE = 97,
    /* Guest: ENTRY, DONE. Follows a link with FILE_FOLLOW. */
    REQUEST_STAT = 98,
    /* Guest: an ENTRY for the folder; one for each thing in it to `depth`, with a relative path, sorted by
     * name, a folder before its contents, starting after the path `other`, `length` at most; DONE. */
    REQUEST_LIST = 99,
    /* Guest: ENTRY, DONE. Makes parents. */
    REQUEST_MKDIR = 100,
    /* Guest: DONE. A folder that is not empty needs FILE_RECURSIVE. */
    REQUEST_REMOVE = 101,
    /* To `other`, making its parents. Guest: ENTRY, DONE. */
    REQUEST_RENAME = 102,
    /* Guest: STARTED, then a CHANGE for each event, below subfolders too with FILE_RECURSIVE. */
    REQUEST_WATCH = 103,
    /* Guest: a tree, DONE. A tree is an ENTRY with the path "" for the root, then one with a relative path
     * for each thing below it, a folder before its contents. DATA of exactly `size` bytes follows each file.
     */
    REQUEST_READ_TREE = 104,
    /* Host: a tree, END. Guest: DONE. */
    REQUEST_WRITE_TREE = 105,
    /* Guest: DATA holding a tar archive of what is in the folder, DONE. It has no devices, sockets, or
     * contents of other mounts. */
    REQUEST_ARCHIVE = 106,

    /* A relay carries one TCP connection. Each end sends DATA that is not empty, then END when its side has
     * ended its sending. The guest sends DONE once it has sent END and passed on the host's. An ERROR, or a
     * close before DONE, is a reset. */

    /* u32 port, on 127.0.0.1 or else ::1. Guest: STARTED once it has connected; then a relay. */
    REQUEST_CONNECT = 112,
    /* The name of an abstract unix socket, as a string. Guest: a relay, or ECONNREFUSED. */
    REQUEST_ATTACH = 120,

    /* For sandpen-agent alone, with no payload. wire/turn.h says what follows. */
    REQUEST_TURN = 128,

    /* Requests that the guest makes, with a struct message_destination. */

    /* Port 0. Host: DONE if a connection to the name could be tried; else ENOENT, or EAGAIN for now. */
    REQUEST_LOOK_UP = 192,
    /* A relay from the start. The host refuses by closing the stream. */
    REQUEST_DIAL = 193,
};

/* `number` is an errno value, which Linux shares between x86-64 and arm64. `text` says what it is about, such
 * as a path, and does not repeat strerror. An unknown request is ENOSYS, and an unknown user EUSERS. */
struct message_error {
    uint32_t number;
    const char *text;
};

enum output_channel {
    OUTPUT_STDOUT = 1,
    OUTPUT_STDERR = 2,
};

struct message_output {
    uint8_t channel;
    uint64_t offset; /* of the first byte, counting both channels together */
    struct bytes data;
};

struct message_exit {
    uint8_t code; /* 128 + the signal for a killed command */
    bool timed_out;
    uint64_t duration_ms;
};

enum entry_type {
    ENTRY_FILE,
    ENTRY_DIRECTORY,
    ENTRY_SYMLINK,
    ENTRY_OTHER,
};

struct message_entry {
    const char *path; /* absolute, unless the request says otherwise */
    const char *target;
    uint8_t type;
    uint32_t mode; /* 07777 at most */
    uint64_t size; /* INT64_MAX at most */
    int64_t modified_ms;
    struct bytes details; /* the rest: after FILE_DETAILS, a struct message_details */
};

struct message_details {
    const char *owner; /* These two are numbers if they have no name. */
    const char *group;
    const char *real_path;  /* of a link that leads somewhere */
    const char *attributes; /* lines of NAME=value */
    uint32_t uid;
    uint32_t gid;
    int64_t accessed_ms;
    int64_t changed_ms;
};

enum change_kind {
    CHANGE_CREATED,
    CHANGE_MODIFIED,
    CHANGE_REMOVED,
    CHANGE_OVERFLOW,
};

struct message_change {
    uint8_t kind;
    const char *path;
};

struct message_destination {
    const char *host; /* a name, or an address */
    uint16_t port;
};

enum amendment_kind {
    /* Unless the file holds `text`, adds it. An empty or missing file first becomes a copy of `other`. */
    AMEND_APPEND,
    /* Replaces each line that ends with `other`, and is no comment, by `text`. */
    AMEND_LINES,
};

struct message_amendment {
    uint8_t kind;
    const char *path;
    const char *text;
    const char *other;
};

enum process_flag {
    PROCESS_BACKGROUND = 1 << 0,
    PROCESS_FOLLOW = 1 << 1,
    PROCESS_CLOSE_INPUT = 1 << 2, /* With REQUEST_RUN: stdin is at its end from the start. */
    /* With PROCESS_BACKGROUND: output waits for those who follow it, and for a while for the first to come.
     */
    PROCESS_PACED = 1 << 3,
};

struct process_request {
    uint64_t id; /* chosen by the host */
    uint32_t flags;
    uint64_t value;
};

enum file_flag {
    FILE_FOLLOW = 1 << 0,
    FILE_RECURSIVE = 1 << 1,
    FILE_SET_MODE = 1 << 2,
    FILE_DETAILS = 1 << 3,        /* Not for trees. */
    FILE_SET_ATTRIBUTES = 1 << 4, /* With REQUEST_WRITE: to those in `other`. */
    FILE_ANYWHERE = 1 << 5, /* What is made is the user's, but no file's permissions stand in the way. */
};

/* A relative path is under /workspace, and "~" is the user's home. The user "" is the default one. */
struct file_request {
    const char *user;
    const char *path;
    const char *other;
    uint32_t flags;
    uint32_t mode;
    uint32_t depth;
    uint64_t offset;
    uint64_t length;
};

struct command {
    const char *user;
    const char *cwd;
    bool shell;    /* argv[0] is a script for bash, or else sh */
    uint16_t rows; /* 0 for pipes, otherwise a terminal */
    uint16_t columns;
    uint64_t timeout_ms; /* 0 for none */
    const char **argv;   /* Both lists end with NULL. */
    const char **env;    /* NAME=value; a later one overrides an earlier one */
};

void message_put_error(struct buffer *out, const struct message_error *error);
void message_put_output(struct buffer *out, const struct message_output *output);
void message_put_exit(struct buffer *out, const struct message_exit *ending);
void message_put_entry(struct buffer *out, const struct message_entry *entry);
void message_put_details(struct buffer *out, const struct message_details *details);
void message_put_change(struct buffer *out, const struct message_change *change);
void message_put_destination(struct buffer *out, const struct message_destination *destination);
void message_put_amendment(struct buffer *out, const struct message_amendment *amendment);
void message_put_process_request(struct buffer *out, const struct process_request *request);
void message_put_file_request(struct buffer *out, const struct file_request *request);
void message_put_command(struct buffer *out, const struct command *command);

/* Each is false for a payload that is short, or has a field out of range. */
MUST_USE bool message_get_error(struct bytes payload, struct message_error *error);
MUST_USE bool message_get_output(struct bytes payload, struct message_output *output);
MUST_USE bool message_get_exit(struct bytes payload, struct message_exit *ending);
MUST_USE bool message_get_entry(struct bytes payload, struct message_entry *entry);
MUST_USE bool message_get_details(struct bytes payload, struct message_details *details);
MUST_USE bool message_get_change(struct bytes payload, struct message_change *change);
MUST_USE bool message_get_destination(struct bytes payload, struct message_destination *destination);
MUST_USE bool message_get_amendment(struct reader *reader, struct message_amendment *amendment);
MUST_USE bool message_get_process_request(struct bytes payload, struct process_request *request);
MUST_USE bool message_get_file_request(struct bytes payload, struct file_request *request);
/* On success the caller owns the two lists, though not their strings. */
MUST_USE bool message_get_command(struct bytes payload, struct command *command);
void command_free_lists(struct command *command);

/* Whether a path stays below where it starts: not empty or absolute, with no empty, "." or ".." part. */
bool message_path_descends(const char *path);
