#include "fs/options.h"

#include <errno.h>
#include <fnmatch.h>
#include <fuse_opt.h>
#include <getopt.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "fs/report.h"
#include "store/parse.h"
#include "store/util.h"

#define MODE_UNSET ((mode_t)-1)

struct mount_option {
    const char *name;
    const char *initial; /* or null */
    int (*parse)(struct options *options, const char *text);
    const char *meaning;
    const char *accepts; /* null for the policies, which have their own table */
};

static int parse_choice(const char *text, const char *const *choices)
{
    for (int i = 0; choices[i]; i++) {
        if (text_is(text, choices[i]))
            return i;
    }
    return -EINVAL;
}

static int parse_size_option(struct options *options, const char *text)
{
    const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    const int error = parse_size(text, memory, &options->store.size_bytes);
    return !error && options->store.size_bytes < STORE_LEAST_SIZE ? -ERANGE : error;
}

static int parse_policy(struct options *options, const char *text)
{
    options->store.policy = policy_find(text);
    return options->store.policy ? 0 : -EINVAL;
}

static int parse_ttl(struct options *options, const char *text)
{
    const int error = parse_duration(text, &options->root_ttl_ns);
    return !error && options->root_ttl_ns == 0 ? -ERANGE : error;
}

static const char *const expiry_modes[] = {"sample", "timer", "lazy", NULL};

static int parse_expiry(struct options *options, const char *text)
{
    const int choice = parse_choice(text, expiry_modes);
    options->expiry = (enum expiry_mode)MAX(choice, 0);
    return MIN(choice, 0);
}

static int parse_hz(struct options *options, const char *text)
{
    return parse_integer(text, 10, 1, 500, &options->hz);
}

static const char *const overwrite_rules[] = {"renew", "keep", "clear", NULL};

static int parse_overwrite(struct options *options, const char *text)
{
    const int choice = parse_choice(text, overwrite_rules);
    options->store.overwrite = (enum overwrite_rule)MAX(choice, 0);
    return MIN(choice, 0);
}

static int parse_evict_cap(struct options *options, const char *text)
{
    return parse_share(text, &options->store.evict_cap);
}

static int parse_mode(struct options *options, const char *text)
{
    int64_t mode = 0;
    const int error = parse_integer(text, 8, 0, ALLPERMS, &mode);
    options->root.mode = (mode_t)mode;
    return error;
}

static int parse_uid(struct options *options, const char *text)
{
    int64_t uid = 0;
    const int error = parse_integer(text, 10, 0, UINT32_MAX - 1, &uid);
    const struct passwd *user = error ? getpwnam(text) : NULL;
    options->root.uid = user ? user->pw_uid : (uid_t)uid;
    return user ? 0 : error;
}

static int parse_gid(struct options *options, const char *text)
{
    int64_t gid = 0;
    const int error = parse_integer(text, 10, 0, UINT32_MAX - 1, &gid);
    const struct group *group = error ? getgrnam(text) : NULL;
    options->root.gid = group ? group->gr_gid : (gid_t)gid;
    return group ? 0 : error;
}

static int parse_allow_other(struct options *options, const char *text)
{
    options->allow_other = true;
    return *text ? -EINVAL : 0;
}

static const struct mount_option mount_options[] = {
    {"size", "256M", parse_size_option, "The most memory that files may take",
     "a size of at least 64K, such as 64M, 1.5G or 25% (of RAM)"},
    {"policy", "allkeys-lru", parse_policy, "What to evict at the limit", NULL},
    {"ttl", NULL, parse_ttl, "The TTL of files that are given no other",
     "a duration above 0 and up to 100 years, such as 30s, 5m or 1h30m"},
    {"expiry", "sample", parse_expiry, "How the memory of dead keys comes back",
     "sample, timer or lazy"},
    {"hz", "10", parse_hz, "Rounds of sampling a second", "a number from 1 to 500"},
    {"overwrite", "renew", parse_overwrite, "What writing a key again does to its TTL",
     "renew, keep or clear"},
    {"evict_cap", "50%", parse_evict_cap, "A file above this share of the size evicts no more",
     "a share from 0% to 100%"},
    {"mode", NULL, parse_mode, "The root's mode: by default 700, or 1777 with allow_other",
     "an octal mode, such as 750"},
    {"uid", NULL, parse_uid, "The root's owner: by default you", "a user's number or name"},
    {"gid", NULL, parse_gid, "The root's group: by default yours", "a group's number or name"},
    {"allow_other", NULL, parse_allow_other, "Let other users in", "no value"},
};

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

static const char *accepted_values(const struct mount_option *option, char *text, size_t size)
{
    if (option->accepts)
        return option->accepts;
    size_t length = 0;
    for (const struct policy *policy = policies; policy->name && length < size; policy++) {
        const char *separator = policy == policies ? "" : policy[1].name ? ", " : " or ";
        length += (size_t)snprintf(text + length, size - length, "%s%s", separator, policy->name);
    }
    return text;
}

static int parse_one(struct options *options, char *item)
{
    if (*item == '\0' || matches_any(item, ignored_generics))
        return 0;
    if (matches_any(item, kernel_generics))
        return fuse_opt_add_opt(&options->kernel_options, item);

    const char *name = text_trim(strsep(&item, "="));
    const char *value = item ? text_trim(item) : "";
    for (size_t i = 0; i < COUNT_OF(mount_options); i++) {
        const struct mount_option *option = &mount_options[i];
        char text[256];

        if (!text_is(name, option->name))
            continue;
        if (option->parse(options, value) == 0)
            return 0;
        return report("bad option '%s=%s': %s takes %s", name, value, option->name,
                      accepted_values(option, text, sizeof text));
    }
    return report("unknown option '%s'; 'ttlfs mount --help' lists the options", name);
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
         "  -o, --options     Options, separated by commas:\n");
    for (size_t i = 0; i < COUNT_OF(mount_options); i++) {
        const struct mount_option *option = &mount_options[i];
        char text[256];

        printf("  %-12s%s", option->name, option->meaning);
        if (option->initial)
            printf(" (default %s)", option->initial);
        printf(".\n  %-12sTakes %s.\n", "", accepted_values(option, text, sizeof text));
    }
}

static int parse_flags(struct options *options, int argc, char **argv)
{
    static const struct option flags[] = {
        {"foreground", no_argument, NULL, 'f'},
        {"options", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };

    /* mount(8) may add -n, -s and -v, which mean nothing here. */
    for (int flag; (flag = getopt_long(argc, argv, ":fo:hVnsv", flags, NULL)) != -1;) {
        switch (flag) {
        case 'f':
            options->foreground = true;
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
    for (size_t i = 0; i < COUNT_OF(mount_options); i++) {
        const struct mount_option *option = &mount_options[i];
        if (option->initial && option->parse(options, option->initial) != 0)
            return report("the default for %s is broken", option->name);
    }
    if (parse_flags(options, argc, argv) != 0)
        return -1;

    const int operands = argc - optind;
    if (operands < 1 || operands > 2)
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
