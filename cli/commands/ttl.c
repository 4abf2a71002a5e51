/* ttlfs ttl: getfattr and setfattr for user.ttl, with errors in words. */
#include <sys/xattr.h>

#include "cli/place.h"
#include "cli/show.h"

enum {
    RECURSIVE
};

static const struct flag flags[] = {
    [RECURSIVE] = {"recursive", 'r', NULL, "Act on every file below the directory PATH"},
    {NULL, 0, NULL, NULL},
};

static bool is_unmet(int error)
{
    return error == EEXIST || error == ENODATA;
}

/* Prints the seconds left, or `unset`. Returns false with errno set. */
static bool show(const char *path, const char *unset, const char *label)
{
    char text[TIME_TEXT_SIZE];
    const ssize_t length = lgetxattr(path, ATTRIBUTE_TTL, text, sizeof text - 1);

    if (length < 0 && errno != ENODATA)
        return false;
    text[MAX(length, 0)] = '\0';
    printf("%s%s", length < 0 ? unset : text, label ? "\t" : "");
    show_escaped(label ?: "");
    puts("");
    return true;
}

static bool visit(const struct walked *file, void *context)
{
    const char *value = context;

    if (!S_ISREG(file->status->st_mode))
        return true;
    if (!value)
        return show(file->name, "never", file->path);
    return lsetxattr(file->name, ATTRIBUTE_TTL, value, strlen(value), 0) == 0 || is_unmet(errno);
}

static int check_value(const char *value, bool is_default)
{
    char text[256];

    snprintf(text, sizeof text, "%s", value);
    take_condition(text_trim(text));
    return read_duration(is_default ? "a directory's TTL" : "ttl", text, !is_default,
                         &(int64_t){0});
}

/* Follows a final link. Only then is the path made absolute, which in a deep tree is too long. */
static const char *resolve(const char *given, char target[static PATH_MAX], struct stat *status)
{
    if (lstat(given, status) != 0)
        return NULL;
    if (!S_ISLNK(status->st_mode))
        return given;
    return realpath(given, target) && stat(target, status) == 0 ? target : NULL;
}

static int run(const struct invocation *invocation)
{
    const char *given = invocation->operands[0];
    char *value = invocation->operands[1];
    char target[PATH_MAX];
    struct stat status;
    struct key key;

    const char *path = resolve(given, target, &status);
    if (!path)
        return FAIL("%s: %m", given);
    const bool is_directory = S_ISDIR(status.st_mode);
    const bool walks = is_directory && flag_value(invocation, RECURSIVE);

    if ((value && check_value(value, is_directory && !walks) != 0) ||
        (is_directory ? place_open(&key.place, path) : key_open(&key, path)) != 0)
        return STATUS_FAILED;
    if (status.st_dev != key.place.device || !(is_directory || S_ISREG(status.st_mode)))
        return FAIL("%s is not a file or a directory of a ttlfs mount", given);

    if (walks)
        return walk(key.place.directory, visit, value);
    if (value ? lsetxattr(path, ATTRIBUTE_TTL, value, strlen(value), 0) == 0
              : show(path, is_directory ? "unset" : "never", NULL))
        return EXIT_SUCCESS;
    return is_unmet(errno) ? STATUS_UNMET : FAIL("%s: %m", given);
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
