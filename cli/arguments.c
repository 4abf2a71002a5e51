/* A subcommand's command line: its table of flags drives both getopt and --help. */
#include <getopt.h>

#include "cli/cli.h"

#define MOST_FLAGS 24

/* What getopt_long returns, beyond letters. */
enum {
    AN_OPERAND = 1,
    THE_HELP_FLAG = 256,
    FIRST_FLAG,
};

struct getopt_tables {
    struct option names[MOST_FLAGS + 2];
    char letters[2 * MOST_FLAGS + 4];
};

static size_t count_flags(const struct command *command)
{
    size_t count = 0;
    while (command->flags && command->flags[count].name)
        count++;
    return count;
}

static int print_help(const struct command *command)
{
    printf("Usage: ttlfs %s %s\n%s.\n", command->name, command->synopsis, command->summary);
    for (size_t i = 0; i < count_flags(command); i++) {
        const struct flag *flag = &command->flags[i];
        char usage[64];

        snprintf(usage, sizeof usage, "--%s %s", flag->name, flag->argument ? flag->argument : "");
        printf("%s  %s%-22s%s\n", i == 0 ? "\n" : "",
               flag->letter ? (char[]){'-', flag->letter, ',', ' ', '\0'} : "    ", usage,
               flag->meaning);
    }
    return EXIT_SUCCESS;
}

static void build_tables(const struct command *command, struct getopt_tables *tables)
{
    const size_t count = count_flags(command);
    char *letter = stpcpy(tables->letters, "-:h"); /* operands in order, and our own messages */

    for (size_t i = 0; i < count; i++) {
        const struct flag *flag = &command->flags[i];
        const int takes = flag->argument ? required_argument : no_argument;

        tables->names[i] = (struct option){flag->name, takes, NULL, FIRST_FLAG + (int)i};
        if (flag->letter)
            letter = stpcpy(letter, (char[]){flag->letter, flag->argument ? ':' : '\0', '\0'});
    }
    tables->names[count] = (struct option){"help", no_argument, NULL, THE_HELP_FLAG};
}

static size_t flag_index(const struct command *command, int found)
{
    if (found >= FIRST_FLAG)
        return (size_t)(found - FIRST_FLAG);
    size_t index = 0;
    while (command->flags[index].letter != found)
        index++;
    return index;
}

/* A negative number is an operand: no flag is a digit. */
static bool is_negative_number(const char *argument)
{
    return argument && argument[0] == '-' && argument[1] >= '0' && argument[1] <= '9';
}

/* Returns 0, 1 if help was asked for, or -1 after a report. */
static int parse(const struct command *command, int argc, char **argv, struct invocation *parsed)
{
    struct getopt_tables tables = {0};
    const char *argument;

    build_tables(command, &tables);
    for (;;) {
        argument = argv[optind];
        const bool is_number = optind > 1 && is_negative_number(argument);
        const int found =
            is_number ? AN_OPERAND : getopt_long(argc, argv, tables.letters, tables.names, NULL);

        optind += is_number;
        if (found == AN_OPERAND && command->program == PROGRAM_REQUIRED) {
            optind--;
            break;
        }
        if (found == -1)
            break;
        if (found == 'h' || found == THE_HELP_FLAG)
            return 1;
        if (found == ':')
            return report("%s: '%s' needs a value", command->name, argument);
        if (found == '?')
            return report("%s: bad option '%s'; see 'ttlfs %s --help'", command->name, argument,
                          command->name);
        if (found == AN_OPERAND)
            parsed->operands[parsed->operand_count++] = argv[optind - 1];
        else
            parsed->uses[parsed->use_count++] =
                (struct flag_use){flag_index(command, found), optarg ? optarg : ""};
    }

    /* A "--" that comes before the operands only ends the options. */
    const bool ended_by_dashes = argument && strcmp(argument, "--") == 0;
    if (command->program != PROGRAM_NONE && parsed->operand_count >= command->least_operands &&
        (ended_by_dashes || command->program == PROGRAM_REQUIRED)) {
        parsed->program = &argv[optind];
        return optind < argc ? 0 : report("%s: the command to run is missing", command->name);
    }
    while (optind < argc)
        parsed->operands[parsed->operand_count++] = argv[optind++];
    return 0;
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
    size_t most_uses = 1;
    for (int i = 1; i < argc; i++)
        most_uses += argv[i][0] == '-' && argv[i][1] != '-' ? strlen(argv[i]) : 1;

    struct invocation parsed = {
        .uses = calloc(most_uses, sizeof *parsed.uses),
        .operands = calloc((size_t)argc, sizeof *parsed.operands),
    };
    int outcome = -1;
    if (parsed.uses && parsed.operands)
        outcome = parse(command, argc, argv, &parsed);
    else
        report("%m");

    int status = outcome < 0 ? STATUS_FAILED : EXIT_SUCCESS;

    if (outcome > 0)
        status = command->help ? command->help() : print_help(command);
    else if (outcome == 0)
        status = check_and_run(command, &parsed);
    free(parsed.uses);
    free(parsed.operands);
    return status;
}

const char *flag_value(const struct invocation *invocation, size_t flag)
{
    for (size_t i = invocation->use_count; i-- > 0;) {
        if (invocation->uses[i].flag == flag)
            return invocation->uses[i].value;
    }
    return NULL;
}

int read_duration(const char *what, const char *text, bool allow_zero, int64_t *duration_ns)
{
    const int error = parse_duration(text, duration_ns);

    if (error == -ERANGE)
        return report("%s: '%s' is over 100 years; 'never' means no limit", what, text);
    if (error && strchr(text, 'M'))
        return report("%s: '%s' is not a duration; M might mean months, so write m or min", what,
                      text);
    if (error)
        return report("%s: '%s' is not a duration, such as 30s, 5m or 1h30m", what, text);
    return *duration_ns > 0 || allow_zero ? 0 : report("%s: '%s' must be above zero", what, text);
}
