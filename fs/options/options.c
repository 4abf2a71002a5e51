/* The table of mount options, and how each is read and shown. */
#include "fs/options/options.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

#include "common/text/parse.h"
#include "common/util.h"

static int parse_choice(const char *text, const char *const *choices)
{
    for (int i = 0; choices[i]; i++) {
        if (text_is(text, choices[i]))
            return i;
    }
    return -EINVAL;
}

static int parse_limit(const char *text, uint64_t *bytes)
{
    const int error = parse_memory_size(text, bytes);
    return !error && *bytes < STORE_LEAST_SIZE ? -ERANGE : error;
}

static int parse_size_option(struct options *options, const char *text)
{
    options->has_given_size = true;
    return parse_limit(text, &options->store.size_bytes);
}

static int parse_memory(struct options *options, const char *text)
{
    options->has_given_memory = true;
    return parse_limit(text, &options->memory_bytes);
}

static void print_size(const struct options *options, FILE *out)
{
    fprintf(out, "%" PRIu64 "\n", options->store.size_bytes);
}

static int parse_policy(struct options *options, const char *text)
{
    options->store.policy = policy_find(text);
    return options->store.policy ? 0 : -EINVAL;
}

static void print_policy(const struct options *options, FILE *out)
{
    fprintf(out, "%s\n", options->store.policy->name);
}

static int parse_default(const char *text, int64_t *duration_ns)
{
    const int error = parse_duration(text, duration_ns);
    return !error && *duration_ns == 0 ? -ERANGE : error;
}

static int parse_ttl(struct options *options, const char *text)
{
    return parse_default(text, &options->root_defaults.ttl_ns);
}

static int parse_idle(struct options *options, const char *text)
{
    return parse_default(text, &options->root_defaults.idle_ns);
}

static const char *const expiry_modes[] = {"sample", "timer", "lazy", NULL};

static int parse_expiry(struct options *options, const char *text)
{
    const int choice = parse_choice(text, expiry_modes);
    options->expiry = (enum expiry_mode)MAX(choice, 0);
    return MIN(choice, 0);
}

static void print_expiry(const struct options *options, FILE *out)
{
    fprintf(out, "%s\n", expiry_modes[options->expiry]);
}

static int parse_hz(struct options *options, const char *text)
{
    return parse_integer(text, 10, 1, 500, &options->hz);
}

static void print_hz(const struct options *options, FILE *out)
{
    fprintf(out, "%" PRId64 "\n", options->hz);
}

static const char *const overwrite_rules[] = {"renew", "keep", "clear", NULL};

static int parse_overwrite(struct options *options, const char *text)
{
    const int choice = parse_choice(text, overwrite_rules);
    options->store.overwrite = (enum overwrite_rule)MAX(choice, 0);
    return MIN(choice, 0);
}

static void print_overwrite(const struct options *options, FILE *out)
{
    fprintf(out, "%s\n", overwrite_rules[options->store.overwrite]);
}

static int parse_jitter(struct options *options, const char *text)
{
    return parse_share(text, &options->store.jitter);
}

static void print_jitter(const struct options *options, FILE *out)
{
    fprintf(out, "%g%%\n", 100 * options->store.jitter);
}

static int parse_evict_cap(struct options *options, const char *text)
{
    return parse_share(text, &options->store.evict_cap);
}

static void print_evict_cap(const struct options *options, FILE *out)
{
    fprintf(out, "%g%%\n", 100 * options->store.evict_cap);
}

static int parse_fill_wait(struct options *options, const char *text)
{
    return parse_duration(text, &options->fill_wait_ns);
}

static void print_fill_wait(const struct options *options, FILE *out)
{
    char text[TIME_TEXT_SIZE];

    format_duration(options->fill_wait_ns, text);
    fprintf(out, "%s\n", text);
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

/* The daemon leaves its working directory, and a later mount may reuse the path. */
static int parse_absolute_path(const char *text, char absolute[static PATH_MAX])
{
    char path[PATH_MAX];
    char directory[PATH_MAX] = "";
    const int error = *text ? parse_path(text, path) : -EINVAL;

    if (error)
        return error;
    if (*path != '/' && !getcwd(directory, sizeof directory))
        return -errno;
    const char *separator = strlen(directory) > 1 ? "/" : "";
    if (snprintf(absolute, PATH_MAX, "%s%s%s", directory, separator, path) >= PATH_MAX)
        return -ERANGE;
    return 0;
}

static int parse_persist(struct options *options, const char *text)
{
    const int error = parse_absolute_path(text, options->persist_path);
    return !error && strchr(text, '\0')[-1] == '/' ? -EINVAL : error;
}

static int parse_disk(struct options *options, const char *text)
{
    return parse_absolute_path(text, options->disk_path);
}

/* A URL that is refused here would be quoted, so it is judged only in options_finish. */
static int parse_share_url(struct options *options, const char *text)
{
    snprintf(options->share.url, sizeof options->share.url, "%s", text);
    return *text ? 0 : -EINVAL;
}

static int parse_prefix(struct options *options, const char *text)
{
    const int length = snprintf(options->share.prefix, SHARE_PREFIX_SIZE, "%s", text);
    return length < SHARE_PREFIX_SIZE ? 0 : -ERANGE;
}

static int parse_password_file(struct options *options, const char *text)
{
    return parse_absolute_path(text, options->share.password_path);
}

static int parse_ca_file(struct options *options, const char *text)
{
    return parse_absolute_path(text, options->share.ca_path);
}

bool options_have_database(const struct options *options)
{
    return *options->persist_path || *options->disk_path;
}

bool options_outlive_mount(const struct options *options)
{
    return options_have_database(options) || *options->share.url;
}

#define A_DURATION                                                                                 \
    "a duration above 0 and up to 100 years, such as 30s, 5m (not 5M) or 1h30m, and not a Unix "   \
    "time"
#define A_SIZE  "a size of at least 64K, such as 64M, 1.5G or 25% (of RAM)"
#define A_SHARE "a percentage, from 0% to 100%"

const struct mount_option mount_options[] = {
    {"size", "256M", parse_size_option, print_size, "The most memory, or disk, that files may take",
     A_SIZE},
    {"policy", "allkeys-lru", parse_policy, print_policy, "What to evict at the limit", NULL},
    {"ttl", NULL, parse_ttl, NULL, "The TTL of files that are given no other", A_DURATION},
    {"idle", NULL, parse_idle, NULL, "How long such files live after their last close", A_DURATION},
    {"expiry", "sample", parse_expiry, print_expiry, "How the memory of dead keys comes back",
     "sample, timer or lazy"},
    {"hz", "10", parse_hz, print_hz, "Rounds of sampling a second", "a number from 1 to 500"},
    {"overwrite", "renew", parse_overwrite, print_overwrite,
     "What writing a key again does to its TTL", "renew, keep or clear"},
    {"jitter", "0%", parse_jitter, print_jitter,
     "Shorten each inherited TTL by up to this, at random", A_SHARE},
    {"evict_cap", "50%", parse_evict_cap, print_evict_cap,
     "A file above this share of the size evicts no more", A_SHARE},
    {"fill_wait", "30s", parse_fill_wait, print_fill_wait,
     "How long a reader waits for `cmd > key` to end",
     "a duration, such as 30s or 5m (not 5M); 0 turns all waiting off"},
    {"persist", NULL, parse_persist, NULL, "Keep the mount in this database, across restarts",
     "the path of a file outside the mount"},
    {"disk", NULL, parse_disk, NULL,
     "Keep the mount in this directory, so that it can outgrow memory",
     "the path of a directory outside the mount"},
    {"memory", "256M", parse_memory, NULL, "With disk=, the most memory for names and small values",
     A_SIZE},
    {"share", NULL, parse_share_url, NULL,
     "Keep the keys on this Redis or Valkey server, for many hosts",
     "redis://[USER@]HOST[:PORT][/DB], the same with rediss:// for TLS, or unix:///PATH"},
    {"prefix", "ttlfs:", parse_prefix, NULL, "What the names of the server's keys start with",
     "any text of up to 255 bytes"},
    {"password_file", NULL, parse_password_file, NULL,
     "Log in to the server with this file's first line", "the path of a file outside the mount"},
    {"ca_file", NULL, parse_ca_file, NULL, "Trust these certificates for TLS, and not the system's",
     "the path of a file in PEM format"},
    {"mode", NULL, parse_mode, NULL, "The root's mode: by default 700, or 1777 with allow_other",
     "an octal mode, such as 750"},
    {"uid", NULL, parse_uid, NULL, "The root's owner: by default you", "a user's number or name"},
    {"gid", NULL, parse_gid, NULL, "The root's group: by default yours",
     "a group's number or name"},
    {"allow_other", NULL, parse_allow_other, NULL, "Let other users in", "no value"},
    {NULL, NULL, NULL, NULL, NULL, NULL},
};

const struct mount_option *option_find(const char *name)
{
    const struct mount_option *option = mount_options;
    while (option->name && !text_is(name, option->name))
        option++;
    return option->name ? option : NULL;
}

const char *option_accepts(const struct mount_option *option, char *text, size_t size)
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
