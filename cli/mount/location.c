#include "cli/mount/location.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "cli/mount/default.h"
#include "common/protocol.h"
#include "common/report.h"

#define AS_DIRECTORY (O_PATH | O_DIRECTORY | O_CLOEXEC)

/*
 * Opens a directory without following a link, and gets its status. Returns the descriptor or a
 * negative errno, which is -EXDEV if it is not on the location's mount.
 */
static int open_on_mount(const struct location *location, int from, const char *name,
                         struct stat *status)
{
    const int directory = openat(from, name, AS_DIRECTORY | O_NOFOLLOW);
    if (directory < 0)
        return -errno;

    int error = fstat(directory, status) == 0 ? 0 : -errno;
    if (!error && status->st_dev != location->device)
        error = -EXDEV;
    if (!error)
        return directory;
    close(directory);
    return error;
}

/*
 * Climbs from the location's directory to the root of its FUSE mount. Returns that, open, or a
 * negative errno.
 */
static int open_root(const struct location *location, ino_t inode)
{
    int level = openat(location->directory, ".", AS_DIRECTORY);
    if (level < 0)
        return -errno;

    while (inode != ROOT_INODE) {
        struct stat status = {0};
        const int above = open_on_mount(location, level, "..", &status);

        close(level);
        if (above < 0)
            return above;
        if (status.st_ino == inode) { /* This is the root of a chroot, and its own parent. */
            close(above);
            return -EXDEV;
        }
        level = above;
        inode = status.st_ino;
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
    location->inode = status.st_ino;

    const int root = open_root(location, status.st_ino);
    if (root < 0)
        return error_means_gone(root) || root == -EIO ? root : -EXDEV;
    if (fstatat(root, CONTROL_NAME "/" CONTROL_LOCK_NAME, &status, 0) == 0)
        location->control = openat(root, CONTROL_NAME, AS_DIRECTORY);
    location->is_shared = status.st_mode & CONTROL_SHARED_MARK;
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

int location_make_and_enter(struct location *location, const char *name)
{
    struct stat status = {0};

    if (mkdirat(location->directory, name, ACCESSPERMS) != 0 && errno != EEXIST)
        return -errno;
    const int directory = open_on_mount(location, location->directory, name, &status);
    if (directory < 0)
        return directory;
    close(location->directory);
    location->directory = directory;
    location->inode = status.st_ino;
    return 0;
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
