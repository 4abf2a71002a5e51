#include "common/seal.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/directories.h"
#include "common/report.h"

#define LIFTED_MODE (SEALED_MODE | S_IWUSR)

/*
 * Opens a directory if it is a mount point that ttlfs made for this user, and otherwise returns -1.
 * Either mode counts, since a daemon may have died with the seal lifted.
 */
static int open_sealed(int from, const char *path)
{
    const int directory = openat(from, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    if (directory < 0)
        return -1;
    if (fstat(directory, &status) == 0 && status.st_uid == geteuid() &&
        ((status.st_mode | S_IWUSR) & (S_ISVTX | ACCESSPERMS)) == LIFTED_MODE)
        return directory;
    close(directory);
    return -1;
}

bool seal_is_on(const char *path)
{
    const int directory = open_sealed(AT_FDCWD, path);
    return directory >= 0 && close(directory) == 0;
}

int seal_lift(const char *path, int *seal)
{
    *seal = open_sealed(AT_FDCWD, path);
    if (*seal < 0 || fchmod(*seal, LIFTED_MODE) == 0 || geteuid() == 0) /* Root can write anyway. */
        return 0;
    report("cannot make %s writable, to mount on it: %m", path);
    close(*seal);
    return -1;
}

void seal_restore(int seal)
{
    if (seal < 0)
        return;
    if (fchmod(seal, SEALED_MODE) != 0)
        report("cannot take write permission from the mount point: %m");
    close(seal);
}

/*
 * Opens the directory through a private clone of the filesystem that it is on, if it can, so that
 * having it open does not keep that filesystem from being unmounted.
 */
static int open_through_clone(const char *path)
{
    const int clone =
        (int)syscall(SYS_open_tree, AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (clone < 0)
        return open_sealed(AT_FDCWD, path);

    const int directory = open_sealed(clone, ".");
    close(clone);
    return directory;
}

int seal_lock(const char *path)
{
    const int directory = geteuid() == 0 ? open_through_clone(path) : -1;

    if (directory < 0 || flock(directory, LOCK_SH | LOCK_NB) == 0)
        return directory;
    close(directory);
    return -1;
}

void seal_remove(const char *path)
{
    const int directory = geteuid() == 0 ? open_sealed(AT_FDCWD, path) : -1;
    if (directory < 0)
        return;

    const int lock = directory_lock_parent(path);
    if (flock(directory, LOCK_EX | LOCK_NB) == 0)
        (void)rmdir(path); /* It stays if it has files, or a new mount. */
    close(directory);
    if (lock >= 0)
        close(lock);
}
