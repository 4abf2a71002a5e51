#include "cli/mount/location.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "cli/mount/default.h"
#include "common/protocol.h"
#include "common/report.h"

#define ROOT_INODE 1

#define AS_DIRECTORY (O_PATH | O_DIRECTORY | O_CLOEXEC)

/* Climbs from a directory to the root of its FUSE mount. Returns that, open, or -1. */
static int open_root(int directory, struct stat status)
{
    const dev_t device = status.st_dev;
    int level = openat(directory, ".", AS_DIRECTORY);

    while (level >= 0 && status.st_ino != ROOT_INODE) {
        const ino_t below = status.st_ino;
        const int above = openat(level, "..", AS_DIRECTORY);

        close(level);
        level = above;
        if (level >= 0 &&
            (fstat(level, &status) != 0 || status.st_dev != device || status.st_ino == below)) {
            close(level);
            return -1;
        }
    }
    return level;
}

/* Opens the control directory, which tells ttlfs from other FUSE filesystems. */
static int open_control(struct location *location)
{
    struct statfs filesystem;
    struct stat status;

    if (fstatfs(location->directory, &filesystem) != 0 || fstat(location->directory, &status) != 0)
        return -errno;
    if (filesystem.f_type != FUSE_TYPE)
        return -EXDEV;
    location->device = status.st_dev;

    const int root = open_root(location->directory, status);
    if (root < 0)
        return -EXDEV;
    if (faccessat(root, CONTROL_NAME "/" CONTROL_LOCK_NAME, F_OK, 0) == 0)
        location->control = openat(root, CONTROL_NAME, AS_DIRECTORY);
    close(root);
    return location->control < 0 ? -EXDEV : 0;
}

int location_try_open(struct location *location, const char *path)
{
    location->control = -1;
    location->directory = open(path, AS_DIRECTORY);
    if (location->directory < 0)
        return -errno;

    const int error = open_control(location);
    if (error)
        close(location->directory);
    return error;
}

int location_explain(const char *path, int error)
{
    if (error == -EXDEV)
        return report("%s is not on a ttlfs mount", path);
    if (error == -ENOTCONN)
        return report("the mount at %s is dead; mount it again, with its options", path);
    return report("%s: %s", path, strerror(-error));
}

static int open_default(struct location *location)
{
    char path[PATH_MAX];

    if (default_mount_path(path, false) != 0)
        return -1;
    const int error = location_try_open(location, path);
    if (error == -ENOENT || error == -EXDEV)
        return report("nothing is mounted on %s; name another mount, or run 'ttlfs mount'", path);
    return error ? location_explain(path, error) : 0;
}

int location_open(struct location *location, const char *path)
{
    if (!path)
        return open_default(location);
    const int error = location_try_open(location, path);
    return error ? location_explain(path, error) : 0;
}

void location_root_link(const struct location *location, char link[static ROOT_LINK_SIZE])
{
    snprintf(link, ROOT_LINK_SIZE, "/proc/self/fd/%d/..", location->control);
}

void location_close(const struct location *location)
{
    close(location->control);
    close(location->directory);
}
