/*
 * Sorting a subcommand's words into flags, operands and a program to run. Flags and operands may
 * come in any order.
 */
#pragma once

#include "cli/arguments/command.h"

enum parser_result {
    PARSER_FAILED = -1, /* It has reported why. */
    PARSER_DONE,
    PARSER_HELP, /* The user asked for help. */
};

/* Parses the words after argv[0], once in a process. Whatever the result, call parser_free. */
enum parser_result parser_read(const struct command *command, int argc, char **argv,
                               struct invocation *parsed);

/* Frees the arrays that parser_read allocated. */
void parser_free(struct invocation *parsed);
