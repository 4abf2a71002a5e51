/* The ttlfs command: a client of the mount like any other. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/mountpoint.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

/* What statfs says of FUSE. The kernel's headers name it only since 5.17. */
#define FUSE_TYPE 0x65735546

/* Reports, and gives the status to exit with. */
#define FAIL(...) (report(__VA_ARGS__), STATUS_FAILED)

struct flag {
    const char *name;
    char letter;          /* or 0 */
    const char *argument; /* what --help calls it, or null if it takes none */
    const char *meaning;
};

/* One use of a flag. */
struct flag_use {
    size_t flag;       /* its index in the command's table */
    const char *value; /* "" if it takes none */
};

/* A parsed command line. */
struct invocation {
    struct flag_use *uses;
    size_t use_count;
    char **operands; /* ends with null */
    int operand_count;
    char **program;  /* what follows "--" for a command that runs one, or null */
    bool has_dashes; /* Its options were ended by "--". */
};

enum program_rule {
    PROGRAM_NONE,
    PROGRAM_OPTIONAL, /* after "--" */
    PROGRAM_REQUIRED, /* from the first operand on */
};

struct command {
    const char *name;
    const char *synopsis;
    const char *summary;
    const struct flag *flags; /* ends with a null name; may be null */
    unsigned single_flags;    /* a bit for each that is refused twice; of others, the last counts */
    int least_operands;
    int most_operands;
    bool ends_with_any_text; /* Its last operand may start with a dash, unless it is a flag. */
    enum program_rule program;
    int (*help)(void); /* null for the help that the rest of this makes */
    int (*run)(const struct invocation *invocation);
};

/* arguments.c */

/* Parses a subcommand's arguments, runs it, and returns the exit status. */
int command_invoke(const struct command *command, int argc, char **argv);

/* The value of the flag's last use, or null. */
const char *flag_value(const struct invocation *invocation, size_t flag);

/* Reads a flag's or an operand's duration; `what` names it. Returns 0, or -1 after a report. */
int read_duration(const char *what, const char *text, bool allow_zero, int64_t *duration_ns);

/* The same for a date, of which the caller needs only to know that it is one. */
int check_date(const char *what, const char *text);

/* The same for a path, whose tilde no shell expands in --flag=~/path. */
int read_path(const char *what, const char *text, char path[static PATH_MAX]);

/* io.c */

#define CHUNK_BYTES (128 * 1024)

/* Takes some of what came from the standard descriptor `stream`. Returns false to refuse more. */
typedef bool chunk_taker(void *context, int stream, const char *data, size_t length);

/* Returns false with errno set. */
bool write_all(int file, const void *data, size_t length);

/* fsetxattr with text, or nothing if `value` is null. Returns false with errno set. */
bool set_attribute(int file, const char *name, const char *value, int flags);

/* Reads standard input to its end. Returns 0, or -1 if that failed or `take` refused. */
int drain_input(chunk_taker *take, void *context);

/* child.c */

struct child_job {
    char *const *program;
    bool takes_errors; /* as well as its output */
    chunk_taker *take;
    void *context;
};

struct child_outcome {
    int status;    /* as a shell would give it */
    int signal;    /* that killed it, or 0 */
    bool is_whole; /* Nobody was signalled, and all its output was taken. */
};

/* Returns 0 once it has ended, or -1 after a report. */
int child_run(const struct child_job *job, struct child_outcome *outcome);

/* Whether we were signalled and the command has ended. */
bool child_was_stopped(void);

/* Replaces this process, or reports and returns the status to exit with. */
int child_exec(char *const *program);

/* Ends as the command did, so that a shell's loop stops at Ctrl-C. */
int die_by_signal(int number);

/* walk.c */

struct walked {
    const char *path; /* from the top of the walk; it may be too long for a system call */
    const char *name; /* in the working directory, during the visit; "." for the top */
    const struct stat *status;
};

/*
 * Visits `top` and all below it on the mount, by name, each directory before it is read. A visit
 * returns false, with errno set, if it failed; a file that has gone meanwhile is no failure.
 * Returns the status to exit with.
 */
int walk(int top, bool (*visit)(const struct walked *file, void *context), void *context);

/* daemon.c */

#define DAEMON "mount.ttlfs"

/* Runs the daemon until it exits or detaches, and returns its status. */
int daemon_run(const char *const *arguments);
