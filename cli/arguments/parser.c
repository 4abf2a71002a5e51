#include "cli/arguments/parser.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/report.h"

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

static void build_tables(const struct command *command, struct getopt_tables *tables)
{
    const size_t count = count_flags(command);
    char *letter = stpcpy(tables->letters, "-:h"); /* getopt keeps the order, and prints nothing. */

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

/* A negative number is always an operand, since no flag is a digit. */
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

/*
 * Whether the last word, straight after the path, spells a flag. In `set KEY "$value"` it could be
 * the value too, and must not be taken for the flag in silence.
 */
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

/* Like getopt_long, but gives AN_OPERAND for the operands that start with a dash too. */
static int next_word(const struct getopt_tables *tables, int argc, char **argv,
                     const struct invocation *parsed)
{
    /* The first word always goes to getopt_long, which sets itself up in its first call. */
    if (optind > 1 && is_plain_operand(parsed->command, tables, parsed, argv[optind])) {
        optind++;
        return AN_OPERAND;
    }
    return getopt_long(argc, argv, tables->letters, tables->names, NULL);
}

static int refuse_flag(const struct command *command, const char *word)
{
    const size_t length = strcspn(word, "=");

    for (const struct foreign_flag *flag = command->foreign_flags; flag && flag->name; flag++) {
        if (strlen(flag->name) == length && strncmp(flag->name, word, length) == 0)
            return report("%s: there is no %s; %s", command->name, flag->name, flag->advice);
    }
    return report("%s: bad option '%s'; see 'ttlfs %s --help'", command->name, word, command->name);
}

/* Reads flags and operands up to "--", the program or the end, and leaves optind there. */
static enum parser_result read_options(const struct command *command, int argc, char **argv,
                                       struct invocation *parsed)
{
    struct getopt_tables tables = {0};

    build_tables(command, &tables);
    for (;;) {
        const char *word = argv[optind];
        if (is_flag_or_text(command, &tables, parsed, &argv[optind]))
            return report("%s: '%s' could be an option or the value; put an option before the "
                          "path, or for a value put -- before the path",
                          command->name, word);

        const int found = next_word(&tables, argc, argv, parsed);
        if (found == AN_OPERAND && command->program == PROGRAM_REQUIRED) {
            optind--;
            return PARSER_DONE;
        }
        if (found == -1) {
            parsed->has_dashes = word && strcmp(word, "--") == 0;
            return PARSER_DONE;
        }
        if (found == 'h' || found == THE_HELP_FLAG)
            return PARSER_HELP;
        if (found == ':')
            return report("%s: '%s' needs a value", command->name, word);
        if (found == '?')
            return refuse_flag(command, word);
        if (found == AN_OPERAND)
            parsed->operands[parsed->operand_count++] = argv[optind - 1];
        else if (add_use(command, parsed, flag_index(command, found)) != 0)
            return PARSER_FAILED;
    }
}

/* Takes the words from optind on as the program to run, or else as more operands. */
static enum parser_result read_rest(const struct command *command, int argc, char **argv,
                                    struct invocation *parsed)
{
    /* A "--" that comes before the operands only ends the options. */
    if (command->program != PROGRAM_NONE && parsed->operand_count >= command->least_operands &&
        (parsed->has_dashes || command->program == PROGRAM_REQUIRED)) {
        if (optind >= argc)
            return report("%s: the command to run is missing", command->name);
        parsed->program = &argv[optind];
        return PARSER_DONE;
    }
    while (optind < argc)
        parsed->operands[parsed->operand_count++] = argv[optind++];
    return PARSER_DONE;
}

enum parser_result parser_read(const struct command *command, int argc, char **argv,
                               struct invocation *parsed)
{
    /* A word such as "-abc" may use a flag for each of its letters. */
    size_t most_uses = 1;
    for (int i = 1; i < argc; i++)
        most_uses += argv[i][0] == '-' && argv[i][1] != '-' ? strlen(argv[i]) : 1;

    *parsed = (struct invocation){
        .command = command,
        .uses = calloc(most_uses, sizeof *parsed->uses),
        .operands = calloc((size_t)argc, sizeof *parsed->operands),
    };
    if (!parsed->uses || !parsed->operands)
        return report("%s", strerror(ENOMEM));

    const enum parser_result result = read_options(command, argc, argv, parsed);
    if (result != PARSER_DONE)
        return result;
    return read_rest(command, argc, argv, parsed);
}

void parser_free(struct invocation *parsed)
{
    free(parsed->uses);
    free(parsed->operands);
}
