/* ttlfs ttl: getfattr and setfattr for user.ttl, with errors in words. */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/fail.h"
#include "cli/keys/key.h"
#include "cli/keys/walk.h"
#include "cli/mount/location.h"
#include "cli/show.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/parse.h"
#include "common/util.h"

enum {
    RECURSIVE
};

static const struct flag flags[] = {
    [RECURSIVE] = {"recursive", 'r', NULL, "Act on every file below the directory PATH"},
    {NULL, 0, NULL, NULL},
};

/* Whether an error means that the condition after a TTL, such as "nx", was not met. */
static bool is_unmet(int error)
{
    return error == -EEXIST || error == -ENODATA;
}

/* Prints the seconds left, or `unset`, and any label. Returns 0 or a negative errno. */
static int show(const char *path, const char *unset, const char *label)
{
    char text[TIME_TEXT_SIZE];
    const ssize_t length = lgetxattr(path, ATTRIBUTE_TTL, text, sizeof text - 1);

    if (length < 0 && errno != ENODATA)
        return -errno;
    text[MAX(length, 0)] = '\0';
    fputs(length < 0 ? unset : text, stdout);
    if (label) {
        putchar('\t');
        show_escaped(label);
    }
    putchar('\n');
    return 0;
}

static int set_ttl(const char *path, const char *value)
{
    return lsetxattr(path, ATTRIBUTE_TTL, value, strlen(value), 0) == 0 ? 0 : -errno;
}

static int visit(const struct walked *file, void *context)
{
    const char *value = context;

    if (!S_ISREG(file->status->st_mode))
        return 0;
    if (!value)
        return show(file->name, "never", file->path);
    const int error = set_ttl(file->name, value);
    return is_unmet(error) ? 0 : error;
}

static int check_value(const char *value, bool is_default)
{
    char text[256];

    snprintf(text, sizeof text, "%s", value);
    take_condition(text_trim(text));
    return check_duration(is_default ? "a directory's TTL" : "ttl", text, !is_default);
}

/*
 * Returns the path to act on, or null after a report. Only a symbolic link is resolved, into
 * `target`, since an absolute path in a deep tree may be too long to use.
 */
static const char *resolve(const char *given, char target[static PATH_MAX], struct stat *status)
{
    if (lstat(given, status) == 0) {
        if (!S_ISLNK(status->st_mode))
            return given;
        if (realpath(given, target) && stat(target, status) == 0)
            return target;
    }
    report("%s: %m", given);
    return NULL;
}

/* Opens the directory, or the one that the file is in. Returns 0, or -1 after a report. */
static int open_location(struct location *location, const char *path, bool is_directory)
{
    struct key key;

    if (is_directory)
        return location_open(location, path);
    if (key_open(&key, path) != 0)
        return -1;
    *location = key.location;
    return key_has_directory(&key) ? 0 : key_explain(&key, -ENOENT);
}

static int run(const struct invocation *invocation)
{
    const char *given = invocation->operands[0];
    char *value = invocation->operands[1];
    char target[PATH_MAX];
    struct stat status;
    struct location location;

    const char *path = resolve(given, target, &status);
    if (!path)
        return STATUS_FAILED;
    const bool is_directory = S_ISDIR(status.st_mode);
    const bool walks = is_directory && flag_value(invocation, RECURSIVE);

    if ((value && check_value(value, is_directory && !walks) != 0) ||
        open_location(&location, path, is_directory) != 0)
        return STATUS_FAILED;
    if (status.st_dev != location.device || !(is_directory || S_ISREG(status.st_mode)))
        return FAIL("%s is not a file or a directory of a ttlfs mount", given);

    if (walks)
        return walk(location.directory, visit, value);
    const char *unset = is_directory ? "unset" : "never";
    const int error = value ? set_ttl(path, value) : show(path, unset, NULL);
    if (is_unmet(error))
        return STATUS_UNMET;
    return error ? FAIL("%s: %s", given, strerror(-error)) : EXIT_SUCCESS;
}

const struct command ttl_command = {
    .name = "ttl",
    .synopsis = "[-r] PATH [DUR]",
    .summary = "Show or set a key's TTL, or a directory's default",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 2,
    .run = run,
};
