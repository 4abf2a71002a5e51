/* What a subcommand declares about itself. Its table of flags drives both parsing and --help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "cli/arguments/invocation.h"

struct flag {
    const char *name;
    char letter;          /* or 0 */
    const char *argument; /* what --help calls it, or null if it takes none */
    const char *meaning;
};

/* Another tool's flag, which people may type out of habit, and what to do instead. */
struct foreign_flag {
    const char *name; /* with its dashes */
    const char *advice;
};

/* Whether a subcommand takes a program to run, and where that starts. */
enum program_rule {
    PROGRAM_NONE,
    PROGRAM_OPTIONAL, /* after "--" */
    PROGRAM_REQUIRED, /* from the first operand on */
};

struct command {
    const char *name;
    const char *synopsis;
    const char *summary;
    const struct flag *flags;                 /* ends with a null name; may be null */
    const struct foreign_flag *foreign_flags; /* likewise */
    unsigned single_flags;                    /* a bit for each flag that may not be repeated */
    int least_operands;
    int most_operands;
    bool ends_with_any_text; /* Its last operand may start with a dash, unless it is a flag. */
    enum program_rule program;
    int (*help)(void); /* prints --help, or is null for the usual text */
    int (*run)(const struct invocation *invocation);
};

/* Parses a subcommand's arguments, runs it, and returns the exit status. */
int command_invoke(const struct command *command, int argc, char **argv);

/* Returns 0, or -1 after a report if both flags were given. */
int check_exclusive(const struct invocation *invocation, size_t first, size_t second);
