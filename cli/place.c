/* Which mount a command works on. */
#include <sys/stat.h>
#include <sys/wait.h>

#include "cli/cli.h"

int place_default(char path[static PATH_MAX], bool create_parent)
{
    const char *chosen = getenv("TTLFS_DIR");
    if (chosen && *chosen) {
        if (snprintf(path, PATH_MAX, "%s", chosen) >= PATH_MAX)
            return report("TTLFS_DIR is too long");
        return 0;
    }

    /* Not $XDG_RUNTIME_DIR or $TMPDIR: cron sets neither, and must find the same mount. */
    const int length = snprintf(path, PATH_MAX, "/tmp/ttlfs-%u", geteuid());
    struct stat parent;
    int missing = lstat(path, &parent);

    if (missing && errno == ENOENT && create_parent &&
        (mkdir(path, S_IRWXU) == 0 || errno == EEXIST))
        missing = lstat(path, &parent);
    if (missing && (create_parent || errno != ENOENT))
        return report("cannot make %s: %m; set TTLFS_DIR to another place", path);
    if (!missing && (!S_ISDIR(parent.st_mode) || parent.st_uid != geteuid() ||
                     parent.st_mode & (S_IRWXG | S_IRWXO)))
        return report("%s is not a private directory of yours; remove it, or set TTLFS_DIR", path);
    snprintf(path + length, (size_t)(PATH_MAX - length), "/mnt");
    return 0;
}

bool place_is_ttlfs(const char *path)
{
    char resolved[PATH_MAX];
    return mountpoint_resolve(path, resolved) == 0 && mountpoint_state(resolved) == MOUNT_LIVE;
}

int place_mount(const char *path)
{
    struct capture capture;
    char text[PATH_MAX];

    if (place_is_ttlfs(path))
        return 0;
    if (capture_begin(&capture) != 0)
        return -1;
    const pid_t child = fork();
    if (child == 0)
        _exit(daemon_exec((const char *[]){"mount.ttlfs", "--", path, NULL}));
    if (child < 0)
        report("cannot start the daemon: %m");
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    const char *complaint = capture_end(&capture, text);

    /* Another caller's daemon may have got there first. */
    return place_is_ttlfs(path) ? 0 : report("%s", complaint);
}
