/* A subcommand's parsed command line. The parser fills it in, and others only read it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct command;

/* One use of a flag. */
struct flag_use {
    size_t flag;       /* its index in the command's table */
    const char *value; /* "" if it takes none */
};

/* All of its text is borrowed from argv. */
struct invocation {
    const struct command *command;
    struct flag_use *uses; /* in the order given */
    size_t use_count;
    char **operands; /* ends with null */
    int operand_count;
    char **program;  /* the program to run and its arguments, or null */
    bool has_dashes; /* Its options were ended by "--". */
};

/* Returns the value of the flag's last use, or null if it was not given. */
const char *flag_value(const struct invocation *invocation, size_t flag);
