/* The ttlfs command: a client of the mount like any other. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/mountpoint.h"
#include "fs/report.h"
#include "store/parse.h"
#include "store/util.h"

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
    char **program; /* what follows "--" for a command that runs one, or null */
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
    int least_operands;
    int most_operands;
    enum program_rule program;
    int (*help)(void); /* null for the help that the rest of this makes */
    int (*run)(const struct invocation *invocation);
};

/* arguments.c */

/* Parses a subcommand's arguments, runs it, and returns the exit status. */
int command_invoke(const struct command *command, int argc, char **argv);

/* The value of the flag's last use, or null. */
const char *flag_value(const struct invocation *invocation, size_t flag);

/* place.c */

/* $TTLFS_DIR, or the user's own place under /tmp. Returns 0, or -1 after a report. */
int place_default(char path[static PATH_MAX], bool create_parent);

bool place_is_ttlfs(const char *path);

/* Mounts it unless it is mounted. Returns 0, or -1 after a report. */
int place_mount(const char *path);

/* mount.c */

/* Replaces this process with the daemon, or returns the status to exit with. */
int daemon_exec(const char *const *arguments);

extern const struct command mount_command, umount_command, dir_command;
