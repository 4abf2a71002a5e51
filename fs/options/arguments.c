/* The daemon's command line, as people, the ttlfs command and mount(8) write it. */
#include <getopt.h>
#include <string.h>
#include <unistd.h>

#include "common/report.h"
#include "common/util.h"
#include "fs/options/options.h"

/*
 * The leading dash makes getopt return each operand as the flag 1. mount(8) puts operands first,
 * and without the dash POSIXLY_CORRECT would end the flags there. mount's -n, -t and -v mean
 * nothing here.
 */
#define LETTERS "-:fo:hVnsvt:N:"
#define OPERAND 1

static const struct option flags[] = {
    {"foreground", no_argument, NULL, 'f'},
    {"options", required_argument, NULL, 'o'},
    {"check", no_argument, NULL, 'c'},
    {"on-demand", no_argument, NULL, 'd'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {NULL, 0, NULL, 0},
};

static void print_help(void)
{
    puts("Usage: ttlfs mount [DIR] [-f] [-o OPTIONS]\n"
         "       mount.ttlfs [SOURCE] DIR [-f] [-o OPTIONS]\n"
         "Mount an expiring store on DIR.\n\n"
         "  -f, --foreground  Stay in the foreground\n"
         "      --check       Only check the options (mount.ttlfs alone)\n"
         "      --on-demand   Prefer the options remembered for DIR (mount.ttlfs alone)\n"
         "  -o, --options     Options, separated by commas:\n");
    for (const struct mount_option *option = mount_options; option->name; option++) {
        char text[256];

        printf("  %-12s%s", option->name, option->meaning);
        if (option->initial)
            printf(" (default %s)", option->initial);
        printf(".\n  %-12sTakes %s.\n", "", option_accepts(option, text, sizeof text));
    }
}

static int refuse_operands(void)
{
    return report("expected [SOURCE] DIR; see 'mount.ttlfs --help'");
}

static int take_operand(struct arguments *arguments, const char *operand)
{
    if (arguments->source)
        return refuse_operands();
    arguments->source = arguments->directory;
    arguments->directory = operand;
    return 0;
}

/* `word` is the argument that the flag was found in. */
static int take_flag(struct arguments *arguments, int flag, const char *word)
{
    switch (flag) {
    case OPERAND:
        return take_operand(arguments, optarg);
    case 'f':
        arguments->foreground = true;
        return 0;
    case 'c':
        arguments->only_check = true;
        return 0;
    case 'd':
        arguments->is_on_demand = true;
        return 0;
    case 's':
        arguments->is_sloppy = true;
        return 0;
    case 'N':
        arguments->namespace_path = optarg;
        return 0;
    case 'h':
        print_help();
        exit(EXIT_SUCCESS);
    case 'V':
        puts("mount.ttlfs " TTLFS_VERSION);
        exit(EXIT_SUCCESS);
    case ':':
        return report("'%s' needs a value%s", word, optopt == 'o' ? ", as in -o size=64M" : "");
    case '?':
        return report("unknown flag '%s'; see 'ttlfs mount --help'",
                      optopt ? (char[]){'-', (char)optopt, '\0'} : word);
    default:
        return 0;
    }
}

/* mount(8) passes --fake on as -f, which from any other caller means the foreground. */
static bool is_called_by_mount(void)
{
    char path[64];
    char name[32];

    snprintf(path, sizeof path, "/proc/%d/comm", getppid());
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const bool is_mount = fgets(name, sizeof name, file) && strcmp(name, "mount\n") == 0;
    return fclose(file) == 0 && is_mount;
}

static int parse_arguments(struct arguments *arguments, int argc, char **argv)
{
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, LETTERS, flags, NULL)) != -1;) {
        if (take_flag(arguments, flag, argv[optind - 1]) != 0)
            return -1;
    }
    for (int i = optind; i < argc; i++) {
        if (take_operand(arguments, argv[i]) != 0)
            return -1;
    }
    if (arguments->foreground && arguments->source && is_called_by_mount())
        arguments->only_check = true;
    return arguments->directory || arguments->only_check ? 0 : refuse_operands();
}

int options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){0};
    if (parse_arguments(&options->arguments, argc, argv) != 0 || options_begin(options) != 0)
        return -1;

    /* The lists take a second pass, since a later -s changes how they are read. */
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, LETTERS, flags, NULL)) != -1;) {
        if (flag == 'o' && options_add(options, optarg) != 0)
            return -1;
    }
    return options_finish(options);
}
