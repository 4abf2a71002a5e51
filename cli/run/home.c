#include "cli/run/home.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/protocol.h"

/* A staged entry's name starts with this, which takes its home's inode, and then its own name. */
#define STAGED_PREFIX "out-%jx-"

int home_open(struct home *home, const struct location *location, bool create)
{
    /* O_PATH would not count as open, and the directory could be evicted while it is empty. */
    const int how = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    char name[RUN_HOME_SIZE];
    struct stat status;

    run_home_name(geteuid(), name);
    home->directory = openat(location->directory, name, how);
    if (home->directory < 0 && errno == ENOENT && create) {
        if (mkdirat(location->directory, name, S_IRWXU) != 0 && errno != EEXIST)
            return -errno;
        home->directory = openat(location->directory, name, how);
    }
    if (home->directory < 0 || fstat(home->directory, &status) != 0)
        return -errno;
    home->inode = status.st_ino;
    return status.st_uid == geteuid() ? 0 : -EPERM;
}

int home_stage_entry(const struct home *home, const struct location *location, const char *name,
                     struct staged *staged)
{
    char prefix[NAME_MAX / 2];

    snprintf(prefix, sizeof prefix, STAGED_PREFIX "%s-", (uintmax_t)home->inode, name);
    return staged_create(staged, location, prefix, S_IRUSR | S_IWUSR);
}

static int unlink_starting_with(DIR *listing, const char *start)
{
    for (const struct dirent *file; (file = readdir(listing));) {
        if (strncmp(file->d_name, start, strlen(start)) == 0 &&
            unlinkat(dirfd(listing), file->d_name, 0) != 0 && errno != ENOENT)
            return -errno;
    }
    return 0;
}

int home_cancel_runs(const struct location *location, ino_t home, const char *prefix)
{
    char start[NAME_MAX / 2];
    const int staging = openat(location->control, CONTROL_STAGING_NAME, O_DIRECTORY | O_CLOEXEC);
    if (staging < 0)
        return -errno;

    DIR *listing = fdopendir(staging);
    if (!listing) {
        const int error = -errno;
        close(staging);
        return error;
    }
    snprintf(start, sizeof start, STAGED_PREFIX "%s", (uintmax_t)home, prefix);
    const int error = unlink_starting_with(listing, start);
    closedir(listing);
    return error;
}

int home_forget(const char *directory, const char *name)
{
    struct location location;
    struct home home = {0};

    /* Where there is no mount or no home, there is no entry. */
    if (location_try_open(&location, directory) != 0)
        return 0;
    int error = home_open(&home, &location, false);
    if (error)
        return error == -ENOENT ? 0 : error;

    /* The run is cancelled first, or it could store its result between the two steps. */
    error = home_cancel_runs(&location, home.inode, name);
    if (error)
        return error;
    return unlinkat(home.directory, name, 0) == 0 || errno == ENOENT ? 0 : -errno;
}
