/* A subcommand's command line: its table of flags drives both getopt and --help. */
#include <ctype.h>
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
    return argument[0] == '-' && argument[1] >= '0' && argument[1] <= '9';
}

/* Whether getopt would take the word for one of the command's flags, or for the start of one. */
static bool names_a_flag(const struct getopt_tables *tables, const char *word)
{
    if (word[0] != '-' || word[1] == '\0')
        return false;
    if (word[1] != '-')
        return isalpha((unsigned char)word[1]) && strchr(tables->letters, word[1]) && !word[2];

    const char *name = word + strlen("--");
    const size_t length = strcspn(name, "=");
    for (const struct option *each = tables->names; each->name && length > 0; each++) {
        if (strncmp(each->name, name, length) == 0)
            return true;
    }
    return false;
}

/* Whether the next operand is free text, such as a value to store. */
static bool awaits_any_text(const struct command *command, const struct invocation *parsed)
{
    return command->ends_with_any_text && parsed->operand_count == command->most_operands - 1;
}

/* Whether the word is an operand whatever getopt would make of it. */
static bool is_plain_operand(const struct command *command, const struct getopt_tables *tables,
                             const struct invocation *parsed, const char *word)
{
    if (!word || strcmp(word, "--") == 0)
        return false;
    return is_negative_number(word) ||
           (awaits_any_text(command, parsed) && !names_a_flag(tables, word));
}

/* In `set KEY "$value"`, a value that spells a flag must not pass for that flag in silence. */
static bool is_flag_or_text(const struct command *command, const struct getopt_tables *tables,
                            const struct invocation *parsed, char *const *word)
{
    return awaits_any_text(command, parsed) && word[0] && !word[1] &&
           word[-1] == parsed->operands[parsed->operand_count - 1] && names_a_flag(tables, word[0]);
}

static int add_use(const struct command *command, struct invocation *parsed, size_t flag)
{
    if (command->single_flags & 1U << flag && flag_value(parsed, flag))
        return report("%s: --%s may be given only once", command->name, command->flags[flag].name);
    parsed->uses[parsed->use_count++] = (struct flag_use){flag, optarg ? optarg : ""};
    return 0;
}

/* Returns 0, 1 if help was asked for, or -1 after a report. */
static int parse(const struct command *command, int argc, char **argv, struct invocation *parsed)
{
    struct getopt_tables tables = {0};
    const char *argument;

    build_tables(command, &tables);
    for (;;) {
        argument = argv[optind];
        if (is_flag_or_text(command, &tables, parsed, &argv[optind]))
            return report("%s: '%s' could be an option or the value; put an option before the "
                          "path, or for a value put -- before the path",
                          command->name, argument);
        const bool is_plain = optind > 1 && is_plain_operand(command, &tables, parsed, argument);
        const int found =
            is_plain ? AN_OPERAND : getopt_long(argc, argv, tables.letters, tables.names, NULL);

        optind += is_plain;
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
        else if (add_use(command, parsed, flag_index(command, found)) != 0)
            return -1;
    }

    /* A "--" that comes before the operands only ends the options. */
    parsed->has_dashes = argument && strcmp(argument, "--") == 0;
    if (command->program != PROGRAM_NONE && parsed->operand_count >= command->least_operands &&
        (parsed->has_dashes || command->program == PROGRAM_REQUIRED)) {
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

static int read_date(const char *text)
{
    struct instant now = {0};

    clock_update(&now);
    return parse_date(text, now.wall_ns, &(int64_t){0});
}

static int explain_duration(const char *what, const char *text, int error)
{
    if (is_unix_time(text) || (error == -EINVAL && read_date(text) != -EINVAL))
        return report("%s: '%s' is a point in time, not a duration; give that to "
                      "'ttlfs set --expires', user.expires or $TTLFS_EXPIRES_FILE",
                      what, text);
    if (error == -ERANGE)
        return report("%s: '%s' is over 100 years; 'never' means no limit", what, text);
    if (strchr(text, ':'))
        return report("%s: '%s' is not a duration; write all of H:MM:SS, or units as in 1h30m",
                      what, text);
    if (strchr(text, 'M'))
        return report("%s: '%s' is not a duration; M might mean months, so write m or min", what,
                      text);
    return report("%s: '%s' is not a duration, such as 30s, 5m or 1h30m", what, text);
}

int read_duration(const char *what, const char *text, bool allow_zero, int64_t *duration_ns)
{
    const int error = parse_duration(text, duration_ns);

    if (error)
        return explain_duration(what, text, error);
    return *duration_ns > 0 || allow_zero ? 0 : report("%s: '%s' must be above zero", what, text);
}

int check_date(const char *what, const char *text)
{
    const int error = read_date(text);

    if (error == -ERANGE)
        return report("%s: '%s' is over 100 years away", what, text);
    if (error)
        return report("%s: '%s' is not a date with UTC or an offset as its zone, such as "
                      "2027-01-02T15:04:05Z, nor a Unix time, nor + and a duration",
                      what, text);
    return 0;
}

int read_path(const char *what, const char *text, char path[static PATH_MAX])
{
    const int error = parse_path(text, path);

    if (error == -ERANGE)
        return report("%s: %s", what, strerror(ENAMETOOLONG));
    if (error)
        return report("%s: '%s' names no user's home; for a file of that name, put ./ first", what,
                      text);
    return 0;
}
