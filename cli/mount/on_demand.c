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
#include <unistd.h>

#include "cli/mount/daemon.h"
#include "cli/mount/default.h"
#include "cli/run/name.h"
#include "common/mountpoint.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/seal.h"
#include "common/text/escape.h"

static bool has_started_daemon;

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

    /* The daemon checks the device too, but takes longer to start than a whole miss. */
    if (mountpoint_check_device() != 0 || capture_begin(&capture) != 0)
        return -1;
    has_started_daemon = true;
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

static int refuse_to_hide(const char *path)
{
    char home[PATH_MAX + RUN_HOME_SIZE];

    snprintf(home, sizeof home, "%s/" PLAIN_HOME "%u", path, geteuid());
    if (access(home, F_OK) == 0)
        return report("%s has entries of 'run --plain', which a mount would hide; remove %s first",
                      path, home);
    return report("%s is not on a ttlfs mount, and has files that one would hide", path);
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
        return refuse_to_hide(path);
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

static enum on_demand_result try_aloud(struct location *location, const char *path, bool is_default)
{
    char default_path[PATH_MAX];

    if ((!is_default || default_mount_path(default_path, true) == 0) &&
        on_demand_open(location, path) == 0)
        return ON_DEMAND_OPEN;
    return has_started_daemon && daemon_check_options() == STATUS_FAILED ? ON_DEMAND_BAD_OPTIONS
                                                                         : ON_DEMAND_NO_MOUNT;
}

enum on_demand_result on_demand_try(struct location *location, const char *path, bool is_default,
                                    char obstacle[static PATH_MAX])
{
    struct capture capture;
    char text[PATH_MAX];

    if (capture_begin(&capture) != 0) {
        snprintf(obstacle, PATH_MAX, "cannot mount %s", path);
        return ON_DEMAND_NO_MOUNT;
    }
    const char *ending = report_adding("");
    const enum on_demand_result result = try_aloud(location, path, is_default);
    report_adding(ending);

    /* The message will be escaped again when it is repeated. */
    snprintf(obstacle, PATH_MAX, "%s", capture_end(&capture, text));
    (void)unescape_text(obstacle);
    if (result == ON_DEMAND_OPEN && *obstacle)
        pass_warning_on(obstacle);
    return result;
}
