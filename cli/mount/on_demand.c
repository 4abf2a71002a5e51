#include "cli/mount/on_demand.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/mount/daemon.h"
#include "common/mountpoint.h"
#include "common/report.h"
#include "common/seal.h"

/* Whether the directory lists more than "." and "..", or cannot be read. */
static bool may_have_files(const char *path)
{
    DIR *directory = opendir(path);
    int count = 0;

    if (!directory)
        return true;
    while (count <= 2 && readdir(directory))
        count++;
    closedir(directory);
    return count > 2;
}

/* Makes the directory and its parents, if the nearest one that exists is on a ttlfs mount. */
static bool make_on_mount(const char *path)
{
    char copy[PATH_MAX];
    struct location above;

    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    const int error = location_try_open(&above, parent);
    if (!error)
        location_close(&above);
    else if (error != -ENOENT || strcmp(parent, path) == 0 || !make_on_mount(parent))
        return false;
    return mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST;
}

/*
 * Repeats a warning from a daemon that did mount. It leaves out what the caller has asked to add to
 * failures, such as that a result is not cached.
 */
static void pass_warning_on(const char *warning)
{
    const char *ending = report_adding("");

    report("%s", warning);
    report_adding(ending);
}

static int mount_and_open(struct location *location, const char *path)
{
    struct capture capture;
    char text[PATH_MAX];

    if (capture_begin(&capture) != 0)
        return -1;
    const int status = daemon_mount_on_demand(path);
    const char *complaint = capture_end(&capture, text);

    if (status == EXIT_SUCCESS && *complaint)
        pass_warning_on(complaint);
    /* Try even if the daemon failed, since another caller's daemon may have mounted it first. */
    const int error = location_try_open(location, path);
    if (!error)
        return 0;
    if (*complaint)
        return report("%s", complaint);
    return location_explain(path, error);
}

/* Whether the path is missing because it belongs on a mount that is down, and where that is. */
static bool is_below_lost_mount(const char *path, char mount[static PATH_MAX])
{
    char copy[PATH_MAX];

    if (mountpoint_resolve(path, mount) == 0)
        return false;
    snprintf(copy, sizeof copy, "%s", path);
    for (char *above = dirname(copy); mountpoint_resolve(above, mount) != 0;
         above = dirname(above)) {
        if (strlen(above) <= 1)
            return false;
    }
    return mountpoint_state(mount) == MOUNT_DEAD || (seal_is_on(mount) && !may_have_files(mount));
}

static int open_or_make(struct location *location, const char *path)
{
    const int error = location_try_open(location, path);
    if (!error)
        return 0;

    if (error == -EXDEV && may_have_files(path)) {
        /* The files may be those of a mount that another caller has made since the first try. */
        if (location_try_open(location, path) == 0)
            return 0;
        return report("%s is not on a ttlfs mount, and has files that one would hide", path);
    }
    if (error == -ENOENT && make_on_mount(path))
        return location_open(location, path);
    return mount_and_open(location, path);
}

int on_demand_open(struct location *location, const char *path)
{
    char mount[PATH_MAX];

    if (location_try_open(location, path) == 0)
        return 0;
    if (is_below_lost_mount(path, mount)) {
        if (mount_and_open(location, mount) != 0)
            return -1;
        location_close(location);
    }
    return open_or_make(location, path);
}
