/* Turning lists of options, ours and the generic ones of mount(8), into a `struct options`. */
#include <argz.h>
#include <envz.h>
#include <fnmatch.h>
#include <fuse_opt.h>
#include <unistd.h>

#include "common/option_list.h"
#include "common/report.h"
#include "common/util.h"
#include "fs/options/options.h"

#define MODE_UNSET ((mode_t)-1)

/* What mount and fstab may pass to any filesystem, as patterns. */
static const char *const kernel_generics[] = {
    "ro", "rw", "exec", "noexec", "sync", "async", "dirsync", "?(fs|def|root)context=*", NULL,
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
    "?(no)mand",
    "silent",
    "loud",
    "seclabel",
    "?(no)iversion",
    "fsname=*",
    "subtype=ttlfs",
    "default_permissions",
    "?(no)@(dira|rela|stricta|lazy)time",
    NULL,
};

static bool matches(const char *text, const char *pattern)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static bool matches_any(const char *text, const char *const *patterns)
{
    while (*patterns && !matches(text, *patterns))
        patterns++;
    return *patterns != NULL;
}

/* Puts the option last in `given`, in place of any earlier use. A null value is none. */
static int note(struct options *options, const char *name, const char *value)
{
    if (envz_add(&options->given, &options->given_length, name, value) != 0)
        return report("out of memory");
    return 0;
}

static int add_own(struct options *options, char *name)
{
    const char *value = option_list_take_value(name);
    const struct mount_option *option = option_find(name);
    char text[256];

    if (strcasecmp(name, "remount") == 0)
        return report("there is no remount; 'ttlfs config' changes a live mount's settings");
    if (!option && options->arguments.is_sloppy)
        return 0;
    if (!option && strchr(name, '@')) /* It may be the end of a password that has a comma. */
        return report("a URL may have no comma, and a password belongs in password_file=");
    if (!option)
        return report("unknown option '%s'; 'ttlfs mount --help' lists the options", name);
    if (option->parse(options, value) != 0)
        return report("bad option '%s=%s': %s takes %s", name, value, option->name,
                      option_accepts(option, text, sizeof text));
    return note(options, option->name, value);
}

static int add_one(struct options *options, char *item)
{
    if (*item == '\0' || matches_any(item, ignored_generics))
        return 0;

    if (matches(item, "?(no)atime"))
        options->no_atime = matches(item, "no*");
    else if (matches(item, "?(no)symfollow"))
        options->no_symfollow = matches(item, "no*");
    else if (!matches_any(item, kernel_generics))
        return add_own(options, item);
    else if (fuse_opt_add_opt_escaped(&options->kernel_options, item) != 0)
        return report("out of memory");
    return note(options, item, NULL);
}

int options_begin(struct options *options)
{
    options_free(options);
    *options = (struct options){.arguments = options->arguments,
                                .root = {.mode = MODE_UNSET, .uid = getuid(), .gid = getgid()}};
    for (const struct mount_option *option = mount_options; option->name; option++) {
        if (option->initial && option->parse(options, option->initial) != 0)
            return report("the default for %s is broken", option->name);
    }
    options->has_given_size = options->has_given_memory = false;
    return 0;
}

int options_add(struct options *options, const char *list)
{
    char *copy = strdup(list); /* Cutting up the original would show in ps. */
    if (!copy)
        return report("%m");

    int result = 0;
    for (char *rest = copy, *item; result == 0 && (item = option_list_next(&rest));)
        result = add_one(options, item);
    free(copy);
    return result;
}

static bool is_given(const struct options *options, const char *name)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that options_begin resets `given`. */
    return envz_entry(options->given, options->given_length, name) != NULL;
}

static int finish_sharing(struct options *options)
{
    static const char *const needing[] = {"prefix", "password_file", "ca_file"};
    static const char *const excluded[] = {"allow_other", "persist", "disk", "idle"};
    struct share_options *share = &options->share;

    for (size_t i = 0; i < COUNT_OF(needing) && !*share->url; i++) {
        if (is_given(options, needing[i]))
            return report("%s= needs share=", needing[i]);
    }
    if (!*share->url)
        return 0;
    for (size_t i = 0; i < COUNT_OF(excluded); i++) {
        if (is_given(options, excluded[i]))
            return report("share= cannot be used with %s", excluded[i]);
    }
    const char *fault = strlen(share->url) == sizeof share->url - 1
                            ? "the URL is too long"
                            : address_parse(share->url, &share->address);
    if (fault)
        return report("bad option share=: %s", fault);
    if (*share->ca_path && !share->address.uses_tls)
        return report("ca_file= needs TLS; start the URL with rediss://");
    if (*share->password_path && note(options, "password_file", share->password_path) != 0)
        return -1;
    return *share->ca_path ? note(options, "ca_file", share->ca_path) : 0;
}

int options_finish(struct options *options)
{
    if (options->root.mode == MODE_UNSET)
        options->root.mode = options->allow_other ? S_ISVTX | ACCESSPERMS : S_IRWXU;
    options->root.mode |= S_IFDIR;
    if (finish_sharing(options) != 0)
        return -1;

    if (*options->disk_path && *options->persist_path)
        return report("disk= keeps the mount across restarts already; leave persist= out");
    if (options->has_given_memory && !*options->disk_path)
        return report("memory= needs disk=; without that, size= is the limit on memory");

    /* Whoever reuses `given` has another working directory, so it gets each path in full. */
    if (*options->disk_path)
        return note(options, "disk", options->disk_path);
    return *options->persist_path ? note(options, "persist", options->persist_path) : 0;
}

int options_replace(struct options *options, char *items, size_t length)
{
    if (options_begin(options) != 0)
        return -1;
    for (char *item = argz_next(items, length, NULL), *next; item; item = next) {
        next = argz_next(items, length, item); /* before the item is cut in two */
        if (add_one(options, item) != 0)
            return -1;
    }
    return options_finish(options);
}

void options_free(struct options *options)
{
    free(options->kernel_options);
    free(options->given);
}
