/* ttlfs: finds the subcommand and runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "common/descriptors.h"
#include "common/protocol.h"
#include "common/util.h"

/* Each is defined in commands/NAME.c. */
#define COMMANDS(X)                                                                                \
    X(mount)                                                                                       \
    X(umount)                                                                                      \
    X(dir)                                                                                         \
    X(run)                                                                                         \
    X(set)                                                                                         \
    X(del)                                                                                         \
    X(incr)                                                                                        \
    X(ttl)                                                                                         \
    X(ls)                                                                                          \
    X(flush)                                                                                       \
    X(stats)                                                                                       \
    X(top)                                                                                         \
    X(events)                                                                                      \
    X(wait)                                                                                        \
    X(config)

#define X(name) extern const struct command name##_command;
COMMANDS(X)
#undef X

#define X(name) &name##_command,
static const struct command *const commands[] = {COMMANDS(X)};
#undef X

static void print_help(void)
{
    puts("Usage: ttlfs COMMAND [ARGUMENTS]\n"
         "An expiring store that is a filesystem: every file is a key.\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-8s%s\n", commands[i]->name, commands[i]->summary);
    puts("\nSet a key's expiry with 'setfattr -n user.ttl -v 30s FILE'.\n"
         "Without DIR, commands use $TTLFS_DIR, or else /tmp/ttlfs-UID/mnt.\n"
         "'ttlfs COMMAND --help' says more, and 'ttlfs --version' gives the version.");
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return FAIL("a command is missing; see 'ttlfs --help'");

    const char *name = argv[1];
    if (strcmp(name, "help") == 0 && argc == 3 && strcmp(argv[2], "help") != 0)
        return dispatch(3, (char *[]){argv[0], argv[2], "--help", NULL});
    if (strcmp(name, "get") == 0)
        return FAIL("there is no 'get': a key is a file, so use cat");
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
        puts("ttlfs " TTLFS_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return command_invoke(commands[i], argc - 1, argv + 1);
    }
    return FAIL("unknown command '%s'; see 'ttlfs --help'", name);
}

int main(int argc, char **argv)
{
    if (descriptors_fill() != 0)
        return FAIL("cannot open /dev/null: %m");

    const int status = dispatch(argc, argv);
    return fflush(stdout) == 0 && !ferror(stdout) ? status : FAIL("cannot write the output: %m");
}
