#include "cli/arguments/command.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/arguments/parser.h"
#include "cli/fail.h"
#include "common/report.h"

static int print_help(const struct command *command)
{
    if (command->help)
        return command->help();

    printf("Usage: ttlfs %s %s\n%s.\n", command->name, command->synopsis, command->summary);
    if (command->flags)
        putchar('\n');
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        char letter[sizeof "-x, "] = "    ";
        char usage[64];

        if (flag->letter)
            snprintf(letter, sizeof letter, "-%c, ", flag->letter);
        snprintf(usage, sizeof usage, "--%s %s", flag->name, flag->argument ? flag->argument : "");
        printf("  %s%-22s%s\n", letter, usage, flag->meaning);
    }
    return EXIT_SUCCESS;
}

static int check_and_run(const struct command *command, const struct invocation *parsed)
{
    if (parsed->operand_count < command->least_operands)
        return FAIL("%s: too few arguments; usage: ttlfs %s %s", command->name, command->name,
                    command->synopsis);
    if (parsed->operand_count > command->most_operands)
        return FAIL("%s: unexpected argument '%s'; usage: ttlfs %s %s", command->name,
                    parsed->operands[command->most_operands], command->name, command->synopsis);
    return command->run(parsed);
}

int command_invoke(const struct command *command, int argc, char **argv)
{
    struct invocation parsed;
    const enum parser_result result = parser_read(command, argc, argv, &parsed);
    int status = STATUS_FAILED;

    if (result == PARSER_HELP)
        status = print_help(command);
    else if (result == PARSER_DONE)
        status = check_and_run(command, &parsed);
    parser_free(&parsed);
    return status;
}

int check_exclusive(const struct invocation *invocation, size_t first, size_t second)
{
    const struct command *command = invocation->command;

    if (!flag_value(invocation, first) || !flag_value(invocation, second))
        return 0;
    return report("%s: --%s and --%s exclude each other", command->name, command->flags[first].name,
                  command->flags[second].name);
}
