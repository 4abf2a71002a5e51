/* Getting onto the mount point, with a one-line reason when that fails, and off it again. */
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "fs/fs.h"
#include "fs/mountpoint.h"
#include "fs/report.h"

#define LOCK_PATIENCE (5 * SECOND)
#define LOCK_RETRY    MILLISECOND

static int check_device(void)
{
    const int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device >= 0)
        return close(device);
    if (errno == EACCES)
        return report("cannot open /dev/fuse: %m; as root, run 'chmod 666 /dev/fuse'");
    return report("cannot open /dev/fuse: %m; run 'modprobe fuse', or start the container with "
                  "'--device /dev/fuse --cap-add SYS_ADMIN'");
}

/* Like mkdir -p. `*made` counts the directories made, which are the last ones in the path. */
static int make_directories(const char *path, int *made)
{
    char parent[PATH_MAX];

    if (mkdir(path, ACCESSPERMS) != 0) {
        if (errno != ENOENT || *path == '\0')
            return errno == EEXIST ? 0 : -1;
        snprintf(parent, sizeof parent, "%s", path);
        const char *above = dirname(parent);
        if (strcmp(above, path) == 0 || make_directories(above, made) != 0)
            return -1;
        if (mkdir(path, ACCESSPERMS) != 0)
            return errno == EEXIST ? 0 : -1;
    }
    ++*made;
    return 0;
}

static void remove_directories(const char *path, int count)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path);
    for (char *each = copy; count > 0 && rmdir(each) == 0; count--)
        each = dirname(each);
}

/*
 * Keeps two daemons from both finding the place free. The mount point itself may be a dead mount,
 * so the lock is on its parent; as anybody may lock that, it is not waited for long.
 */
static int lock_parent(const char *path)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path);
    const int parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int64_t give_up_ns = clock_boot_ns() + LOCK_PATIENCE;
    while (parent >= 0 && flock(parent, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_boot_ns() < give_up_ns)
        (void)nanosleep(&(struct timespec){.tv_nsec = LOCK_RETRY}, NULL);
    return parent;
}

static int refuse_to_stack(const char *path)
{
    return report("%s is already mounted; run 'ttlfs umount' on it first", path);
}

static int clear_the_way(const char *path)
{
    enum mount_state state;
    struct stat status;

    while ((state = mountpoint_state(path)) == MOUNT_DEAD) {
        if (mountpoint_unmount(path, true) != 0)
            return -1;
    }
    if (state == MOUNT_LIVE)
        return refuse_to_stack(path);
    if (stat(path, &status) != 0)
        return report("cannot mount on %s: %m", path);
    return S_ISDIR(status.st_mode) ? 0 : report("cannot mount on %s: it is not a directory", path);
}

static struct fuse_session *session_new(struct fs *fs)
{
    const struct options *options = &fs->options;
    struct fuse_lowlevel_ops operations = {0};
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    struct fuse_session *session = NULL;
    char *list = NULL;
    char source[PATH_MAX];

    add_greeting_operations(&operations);
    add_name_operations(&operations);
    add_file_operations(&operations);
    add_listing_operations(&operations);
    add_metadata_operations(&operations);
    add_control_operations(&operations);

    snprintf(source, sizeof source, "fsname=%s", options->source);
    if (fuse_opt_add_opt(&list, "subtype=ttlfs,default_permissions,nosuid,nodev") == 0 &&
        fuse_opt_add_opt_escaped(&list, source) == 0 &&
        (!options->allow_other || fuse_opt_add_opt(&list, "allow_other") == 0) &&
        (!options->kernel_options || fuse_opt_add_opt(&list, options->kernel_options) == 0) &&
        fuse_opt_add_arg(&arguments, "ttlfs") == 0 && fuse_opt_add_arg(&arguments, "-o") == 0 &&
        fuse_opt_add_arg(&arguments, list) == 0)
        session = fuse_session_new(&arguments, &operations, sizeof operations, fs);
    fuse_opt_free_args(&arguments);
    free(list);
    return session;
}

static const char *cure_for(const char *complaint)
{
    if (strstr(complaint, "user_allow_other"))
        return "; add that line to the file, or leave allow_other out";
    if (strstr(complaint, "exec fusermount3"))
        return "; install the fuse3 package";
    if (strstr(complaint, "write access"))
        return "; choose a directory of your own";
    if (strstr(complaint, strerror(EPERM)) || strstr(complaint, strerror(EACCES)))
        return "; a container needs '--cap-add SYS_ADMIN', and its security profile must allow "
               "mounts";
    return "";
}

static int attach(struct fs *fs, const char *path)
{
    struct capture capture;
    char text[PATH_MAX];

    if (capture_begin(&capture) != 0)
        return -1;
    fs->session = session_new(fs);
    const bool is_mounted = fs->session && fuse_session_mount(fs->session, path) == 0;
    const char *complaint = capture_end(&capture, text);
    if (is_mounted)
        return 0;

    if (fs->session)
        fuse_session_destroy(fs->session);
    return report("cannot mount on %s: %s%s", path, complaint, cure_for(complaint));
}

int mount_begin(struct fs *fs, int (*prepare)(struct fs *fs))
{
    const char *directory = fs->options.directory;
    char *path = fs->path;
    int made = 0;
    int result;

    if (check_device() != 0)
        return -1;
    if (mountpoint_resolve(directory, path) != 0 &&
        (errno != ENOENT || make_directories(directory, &made) != 0 ||
         mountpoint_resolve(directory, path) != 0)) {
        result = report("cannot make the mount point '%s': %m", directory);
    } else {
        result = mountpoint_state(path) == MOUNT_LIVE ? refuse_to_stack(path) : prepare(fs);
    }
    if (result == 0) {
        const int lock = lock_parent(path);
        result = clear_the_way(path) == 0 ? attach(fs, path) : -1;
        if (lock >= 0)
            close(lock);
    }
    if (result != 0)
        remove_directories(directory, made);
    return result;
}

void mount_end(struct fs *fs)
{
    fuse_session_unmount(fs->session);
    fuse_session_destroy(fs->session);
    free(fs->request.mem);
}
