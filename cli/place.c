#include "cli/place.h"

#include <dirent.h>
#include <libgen.h>
#include <sys/statfs.h>

#include "cli/daemon.h"
#include "common/seal.h"

#define ROOT_INODE 1

#define AS_DIRECTORY (O_PATH | O_DIRECTORY | O_CLOEXEC)

static int expand_chosen(const char *chosen, char path[static PATH_MAX])
{
    const int error = parse_path(chosen, path);

    if (error == -ERANGE)
        return report("TTLFS_DIR is too long");
    return error ? report("TTLFS_DIR: '%s' starts with the home of no known user", chosen) : 0;
}

int place_default(char path[static PATH_MAX], bool create_parent)
{
    const char *chosen = getenv("TTLFS_DIR");
    if (chosen && *chosen)
        return expand_chosen(chosen, path);

    /* Not $XDG_RUNTIME_DIR or $TMPDIR: cron sets neither, and must find the same mount. */
    const int length = snprintf(path, PATH_MAX, "/tmp/ttlfs-%u", geteuid());
    struct stat parent;
    bool exists = lstat(path, &parent) == 0;

    if (!exists && errno == ENOENT && create_parent &&
        (mkdir(path, S_IRWXU) == 0 || errno == EEXIST))
        exists = lstat(path, &parent) == 0;
    if (!exists && (create_parent || errno != ENOENT))
        return report("cannot make %s: %m; set TTLFS_DIR to another place", path);
    if (exists && (!S_ISDIR(parent.st_mode) || parent.st_uid != geteuid() ||
                   parent.st_mode & (S_IRWXG | S_IRWXO)))
        return report("%s is not a private directory of yours; remove it, or set TTLFS_DIR", path);
    snprintf(path + length, (size_t)(PATH_MAX - length), "/mnt");
    return 0;
}

/* Climbs to the root of a FUSE mount, and opens the control directory that only ttlfs has. */
static int open_control(int directory, struct stat status)
{
    const dev_t device = status.st_dev;
    int level = openat(directory, ".", AS_DIRECTORY);

    for (ino_t below = 0; level >= 0 && status.st_ino != ROOT_INODE;) {
        const int above = openat(level, "..", AS_DIRECTORY);
        close(level);
        level = above;
        below = status.st_ino;
        if (level >= 0 &&
            (fstat(level, &status) != 0 || status.st_dev != device || status.st_ino == below)) {
            close(level);
            return -1;
        }
    }
    if (level < 0)
        return -1;
    const bool is_ttlfs = faccessat(level, CONTROL_NAME "/" CONTROL_LOCK_NAME, F_OK, 0) == 0;
    const int control = is_ttlfs ? openat(level, CONTROL_NAME, AS_DIRECTORY) : -1;
    close(level);
    return control;
}

bool place_try_open(struct place *place, const char *path)
{
    struct statfs filesystem;
    struct stat status;

    place->control = -1;
    place->directory = open(path, AS_DIRECTORY);
    if (place->directory < 0)
        return false;
    if (fstatfs(place->directory, &filesystem) == 0 && fstat(place->directory, &status) == 0) {
        if (filesystem.f_type == FUSE_TYPE)
            place->control = open_control(place->directory, status);
        place->device = status.st_dev;
        errno = EXDEV;
    }
    if (place->control < 0)
        close(place->directory);
    return place->control >= 0;
}

int place_explain(const char *path)
{
    if (errno == EXDEV)
        return report("%s is not on a ttlfs mount", path);
    if (errno == ENOTCONN)
        return report("the mount at %s is dead; mount it again, with its options", path);
    return report("%s: %m", path);
}

int place_open(struct place *place, const char *path)
{
    char default_path[PATH_MAX];

    if (!path && place_default(default_path, false) != 0)
        return -1;
    if (place_try_open(place, path ?: default_path))
        return 0;
    if (!path && (errno == ENOENT || errno == EXDEV))
        return report("nothing is mounted on %s; name another mount, or run 'ttlfs mount'",
                      default_path);
    return place_explain(path ?: default_path);
}

void place_close(const struct place *place)
{
    close(place->control);
    close(place->directory);
}

static bool may_have_entries(const char *path)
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

/* A missing directory on a mount needs making, not a mount of its own. */
static bool make_on_mount(const char *path)
{
    char copy[PATH_MAX];
    struct place above;

    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    if (place_try_open(&above, parent))
        place_close(&above);
    else if (errno != ENOENT || strcmp(parent, path) == 0 || !make_on_mount(parent))
        return false;
    return mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST;
}

/* The mount is there and will be used, so the caller's ending for failures does not apply. */
static void pass_warning_on(const char *warning)
{
    const char *ending = report_adding("");

    report("%s", warning);
    report_adding(ending);
}

static int mount_and_open(struct place *place, const char *path)
{
    struct capture capture;
    char text[PATH_MAX];

    if (capture_begin(&capture) != 0)
        return -1;
    const int status = daemon_mount_on_demand(path);
    const char *complaint = capture_end(&capture, text);

    if (status == EXIT_SUCCESS && *complaint)
        pass_warning_on(complaint);
    /* Whatever it said, another caller's daemon may have got there first. */
    if (place_try_open(place, path))
        return 0;
    return *complaint ? report("%s", complaint) : place_explain(path);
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
    return mountpoint_state(mount) == MOUNT_DEAD || (seal_is_on(mount) && !may_have_entries(mount));
}

static int open_or_make(struct place *place, const char *path)
{
    if (place_try_open(place, path))
        return 0;
    const bool is_in_use = errno == EXDEV && may_have_entries(path);
    if (is_in_use || (errno == ENOENT && make_on_mount(path))) {
        /* Even the entries may be those of a mount that has just appeared. */
        if (place_try_open(place, path))
            return 0;
        return is_in_use
                   ? report("%s is not on a ttlfs mount, and has files that one would hide", path)
                   : place_explain(path);
    }
    return mount_and_open(place, path);
}

int place_open_or_mount(struct place *place, const char *path)
{
    char mount[PATH_MAX];

    if (place_try_open(place, path))
        return 0;
    if (is_below_lost_mount(path, mount)) {
        if (mount_and_open(place, mount) != 0)
            return -1;
        place_close(place);
    }
    return open_or_make(place, path);
}
