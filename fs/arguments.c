/* The daemon's command line. */
#include <fnmatch.h>
#include <fuse_opt.h>
#include <getopt.h>
#include <unistd.h>

#include "fs/options.h"
#include "fs/report.h"
#include "store/text/parse.h"
#include "store/util.h"

#define MODE_UNSET ((mode_t)-1)

/* What mount and fstab may pass to any filesystem, as patterns. */
static const char *const kernel_generics[] = {
    "ro", "rw", "exec", "noexec", "sync", "async", "dirsync", "noatime", "*context=*", NULL,
};
static const char *const ignored_generics[] = {
    "defaults",
    "?(no)auto",
    "?(no)suid",
    "?(no)dev",
    "?(no)user",
    "user=*",
    "users",
    "owner",
    "group",
    "nofail",
    "_netdev",
    "[xX]-*",
    "comment=*",
    "atime",
    "?(no)mand",
    "silent",
    "loud",
    "?(no)iversion",
    "fsname=*",
    "subtype=ttlfs",
    "default_permissions",
    "?(no)@(dira|rela|stricta|lazy)time",
    NULL,
};

static bool matches_any(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, FNM_EXTMATCH) != 0)
        patterns++;
    return *patterns != NULL;
}

static int parse_one(struct options *options, char *item)
{
    if (*item == '\0' || matches_any(item, ignored_generics))
        return 0;
    if (matches_any(item, kernel_generics))
        return fuse_opt_add_opt(&options->kernel_options, item);

    const char *name = text_trim(strsep(&item, "="));
    const char *value = item ? text_trim(item) : "";
    const struct mount_option *option = option_find(name);
    char text[256];

    if (text_is(name, "remount"))
        return report("there is no remount; 'ttlfs config' changes a live mount's settings");
    if (!option)
        return report("unknown option '%s'; 'ttlfs mount --help' lists the options", name);
    if (option->parse(options, value) != 0)
        return report("bad option '%s=%s': %s takes %s", name, value, option->name,
                      option_accepts(option, text, sizeof text));
    return 0;
}

static int parse_list(struct options *options, const char *list)
{
    char *copy = strdup(list); /* Cutting up the original would show in ps. */
    if (!copy)
        return report("%m");

    int result = 0;
    for (char *rest = copy; rest && result == 0;)
        result = parse_one(options, text_trim(strsep(&rest, ",")));
    free(copy);
    return result;
}

static void print_help(void)
{
    puts("Usage: ttlfs mount [DIR] [-f] [-o OPTIONS]\n"
         "       mount.ttlfs [SOURCE] DIR [-f] [-o OPTIONS]\n"
         "Mount an expiring store on DIR.\n\n"
         "  -f, --foreground  Stay in the foreground\n"
         "      --check       Only check the options (mount.ttlfs alone)\n"
         "  -o, --options     Options, separated by commas:\n");
    for (const struct mount_option *option = mount_options; option->name; option++) {
        char text[256];

        printf("  %-12s%s", option->name, option->meaning);
        if (option->initial)
            printf(" (default %s)", option->initial);
        printf(".\n  %-12sTakes %s.\n", "", option_accepts(option, text, sizeof text));
    }
}

static int parse_flags(struct options *options, int argc, char **argv)
{
    static const struct option flags[] = {
        {"foreground", no_argument, NULL, 'f'}, {"options", required_argument, NULL, 'o'},
        {"check", no_argument, NULL, 'c'},      {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},    {NULL, 0, NULL, 0},
    };

    /* mount(8) may add -n, -s and -v, which mean nothing here. */
    for (int flag; (flag = getopt_long(argc, argv, ":fo:hVnsv", flags, NULL)) != -1;) {
        switch (flag) {
        case 'f':
            options->foreground = true;
            break;
        case 'c':
            options->only_check = true;
            break;
        case 'o':
            if (parse_list(options, optarg) != 0)
                return -1;
            break;
        case 'h':
            print_help();
            exit(EXIT_SUCCESS);
        case 'V':
            puts("mount.ttlfs " TTLFS_VERSION);
            exit(EXIT_SUCCESS);
        case ':':
            return report("'%s' needs a value, as in -o size=64M", argv[optind - 1]);
        case '?':
            return report("unknown flag '%s'; see 'ttlfs mount --help'",
                          optopt ? (char[]){'-', (char)optopt, '\0'} : argv[optind - 1]);
        default:
            break;
        }
    }
    return 0;
}

int options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){.root = {.mode = MODE_UNSET, .uid = getuid(), .gid = getgid()}};
    for (const struct mount_option *option = mount_options; option->name; option++) {
        if (option->initial && option->parse(options, option->initial) != 0)
            return report("the default for %s is broken", option->name);
    }
    options->has_given_size = false;
    if (parse_flags(options, argc, argv) != 0)
        return -1;

    const int operands = argc - optind;
    if (operands < !options->only_check || operands > 2)
        return report("expected [SOURCE] DIR; see 'mount.ttlfs --help'");
    options->source = operands == 2 ? argv[optind] : "ttlfs";
    options->directory = argv[argc - 1];

    if (options->root.mode == MODE_UNSET)
        options->root.mode = options->allow_other ? S_ISVTX | ACCESSPERMS : S_IRWXU;
    options->root.mode |= S_IFDIR;
    return 0;
}

void options_free(struct options *options)
{
    free(options->kernel_options);
}
