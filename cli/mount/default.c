#include "cli/mount/default.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/report.h"
#include "common/text/parse.h"

static int expand_chosen(const char *chosen, char path[static PATH_MAX])
{
    const int error = parse_path(chosen, path);

    if (error == -ERANGE)
        return report("TTLFS_DIR is too long");
    return error ? report("TTLFS_DIR: '%s' starts with the home of no known user", chosen) : 0;
}

/* Like lstat, but can make a missing directory first. Returns 0 or a negative errno. */
static int stat_or_make(const char *path, bool create, struct stat *status)
{
    if (lstat(path, status) == 0)
        return 0;
    if (errno != ENOENT || !create)
        return -errno;
    if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
        return -errno;
    return lstat(path, status) == 0 ? 0 : -errno;
}

/* Anybody can make a name in /tmp, so the mount point's parent must be ours alone. */
static int check_parent(const char *path, bool create)
{
    struct stat status;
    const int error = stat_or_make(path, create, &status);

    if (error == -ENOENT && !create)
        return 0;
    if (error)
        return report("cannot make %s: %s; set TTLFS_DIR to another place", path, strerror(-error));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & (S_IRWXG | S_IRWXO))
        return report("%s is not a private directory of yours; remove it, or set TTLFS_DIR", path);
    return 0;
}

int default_mount_path(char path[static PATH_MAX], bool create_parent)
{
    const char *chosen = getenv("TTLFS_DIR");
    if (chosen && *chosen)
        return expand_chosen(chosen, path);

    /* $XDG_RUNTIME_DIR and $TMPDIR are ignored: cron sets neither, but needs the same mount. */
    const int length = snprintf(path, PATH_MAX, "/tmp/ttlfs-%u", geteuid());
    if (check_parent(path, create_parent) != 0)
        return -1;
    snprintf(path + length, (size_t)(PATH_MAX - length), "/mnt");
    return 0;
}
