#include "common/mountpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/report.h"
#include "common/text/parse.h"

bool mountpoint_has_device(void)
{
    const int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    return device >= 0 && close(device) == 0;
}

int mountpoint_check_device(void)
{
    if (mountpoint_has_device())
        return 0;
    if (errno == EACCES)
        return report("cannot open /dev/fuse: %m; as root, run 'chmod 666 /dev/fuse'");
    return report("cannot open /dev/fuse: %m; run 'modprobe fuse', or start the container with "
                  "'--device /dev/fuse --cap-add SYS_ADMIN'");
}

int mountpoint_resolve(const char *path, char resolved[static PATH_MAX])
{
    char bare[PATH_MAX];
    size_t length = strlen(path);

    /* Final slashes are cut off: they make realpath look inside, which fails on a dead mount. */
    while (length > 1 && path[length - 1] == '/')
        length--;
    if (length >= sizeof bare) {
        errno = ENAMETOOLONG;
        return -1;
    }
    *(char *)mempcpy(bare, path, length) = '\0';
    return realpath(bare, resolved) ? 0 : -1;
}

enum mount_state mountpoint_state(const char *path)
{
    char strings[4 * PATH_MAX];
    struct mntent mount;
    struct statfs status;
    bool is_ttlfs = false;

    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return MOUNT_ABSENT;
    while (getmntent_r(table, &mount, strings, sizeof strings)) {
        if (strcmp(mount.mnt_dir, path) == 0)
            is_ttlfs = strcmp(mount.mnt_type, MOUNT_TYPE) == 0;
    }
    endmntent(table);

    if (!is_ttlfs)
        return MOUNT_ABSENT;
    /*
     * statfs always reaches the daemon, since the kernel does not cache it. It gives ENOTCONN if
     * the daemon is dead, and ECONNABORTED if that dies during the call.
     */
    const bool is_dead = statfs(path, &status) != 0 && (errno == ENOTCONN || errno == ECONNABORTED);
    return is_dead ? MOUNT_DEAD : MOUNT_LIVE;
}

int capture_begin(struct capture *capture)
{
    capture->file = memfd_create("stderr", MFD_CLOEXEC);
    capture->saved_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (capture->file >= 0 && capture->saved_stderr >= 0 && dup2(capture->file, STDERR_FILENO) >= 0)
        return 0;

    report("cannot redirect standard error: %m");
    close(capture->file);
    close(capture->saved_stderr);
    return -1;
}

const char *capture_end(struct capture *capture, char text[static PATH_MAX])
{
    const ssize_t length = pread(capture->file, text, PATH_MAX - 1, 0);

    text[length > 0 ? length : 0] = '\0';
    if (dup2(capture->saved_stderr, STDERR_FILENO) < 0)
        abort(); /* Both descriptors are open, and there would be nowhere to say why. */
    close(capture->saved_stderr);
    close(capture->file);

    const char *line = text_trim(text);
    const char *newline = strrchr(line, '\n');
    line = newline ? newline + 1 : line;
    const char *colon = strstr(line, ": ");
    return colon ? colon + 2 : line;
}

static int unmount_with_helper(const char *path, bool lazily)
{
    const char *const arguments[] = {"fusermount3", lazily ? "-uz" : "-u", "--", path, NULL};
    struct capture capture;
    char text[PATH_MAX];
    int status = -1;
    pid_t helper;

    if (capture_begin(&capture) != 0)
        return -1;
    const int error =
        posix_spawnp(&helper, arguments[0], NULL, NULL, (char *const *)arguments, environ);
    while (!error && waitpid(helper, &status, 0) < 0 && errno == EINTR)
        continue;
    const char *complaint = capture_end(&capture, text);

    if (error)
        return report("cannot run fusermount3: %s; install the fuse3 package", strerror(error));
    if (status == 0)
        return 0;
    if (strstr(complaint, "not found in"))
        return report("cannot unmount %s: only its owner or root may", path);
    return strstr(complaint, strerror(EBUSY)) ? -EBUSY : report("%s", complaint);
}

int mountpoint_unmount(const char *path, bool lazily)
{
    if (umount2(path, UMOUNT_NOFOLLOW | (lazily ? MNT_DETACH : 0)) == 0)
        return 0;
    if (errno == EPERM)
        return unmount_with_helper(path, lazily);
    return errno == EBUSY ? -EBUSY : report("cannot unmount %s: %m", path);
}
