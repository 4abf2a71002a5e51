#include "fs/mount/mount.h"

#include <linux/mount.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/directories.h"
#include "common/mountpoint.h"
#include "common/report.h"
#include "common/seal.h"
#include "fs/control/control.h"
#include "fs/fs.h"
#include "fs/kernel/init.h"
#include "fs/mount/records.h"
#include "fs/ops/ops.h"

/* Returns how many directories it made, or -1 after a report. */
static int make_mount_point(const char *path)
{
    const int made = directories_make(path, SEALED_MODE, ACCESSPERMS);
    return made >= 0 ? made : report("cannot make the mount point '%s': %m", path);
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
    /* The last daemon may have removed it, while this one waited for the database. */
    if (make_mount_point(path) < 0)
        return -1;
    if (stat(path, &status) != 0)
        return report("cannot mount on %s: %m", path);
    return S_ISDIR(status.st_mode) ? 0 : report("cannot mount on %s: it is not a directory", path);
}

/* Older versions of libfuse do not know nosymfollow, but root can set it on the finished mount. */
static bool sets_nosymfollow_itself(const struct options *options)
{
    return options->no_symfollow && geteuid() == 0;
}

static int set_nosymfollow(const char *path)
{
    const struct mount_attr change = {.attr_set = MOUNT_ATTR_NOSYMFOLLOW};

    if (syscall(SYS_mount_setattr, AT_FDCWD, path, 0, &change, sizeof change) != 0)
        return report("cannot make %s nosymfollow: %m", path);
    return 0;
}

/* The options for libfuse, in a list to free even after a failure. Returns false without memory. */
static bool list_fuse_options(const struct options *options, char **list)
{
    const char *const items[] = {
        "subtype=ttlfs,default_permissions,nosuid,nodev",
        options->allow_other ? "allow_other" : NULL,
        options->no_atime ? "noatime" : NULL,
        options->no_symfollow && !sets_nosymfollow_itself(options) ? "nosymfollow" : NULL,
        options->kernel_options,
    };
    const char *source = options->arguments.source;
    char name[PATH_MAX];

    for (size_t i = 0; i < COUNT_OF(items); i++) {
        if (items[i] && fuse_opt_add_opt(list, items[i]) != 0)
            return false;
    }
    snprintf(name, sizeof name, "fsname=%s", source ? source : "ttlfs");
    return fuse_opt_add_opt_escaped(list, name) == 0;
}

static struct fuse_session *session_new(struct fs *fs)
{
    struct fuse_lowlevel_ops operations = {0};
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    struct fuse_session *session = NULL;
    char *list = NULL;

    add_init_operations(&operations);
    add_name_operations(&operations);
    add_file_operations(&operations);
    add_listing_operations(&operations);
    add_metadata_operations(&operations);
    add_control_operations(&operations);
    if (fs->share)
        share_wrap_operations(fs, &operations);

    if (list_fuse_options(&fs->options, &list) && fuse_opt_add_arg(&arguments, "ttlfs") == 0 &&
        fuse_opt_add_arg(&arguments, "-o") == 0 && fuse_opt_add_arg(&arguments, list) == 0)
        session = fuse_session_new(&arguments, &operations, sizeof operations, fs);
    fuse_opt_free_args(&arguments);
    free(list);
    return session;
}

static const char *cure_for(const char *complaint)
{
    if (strstr(complaint, "user_allow_other"))
        return "; add that line to the file, or leave allow_other out";
    if (strstr(complaint, "nosymfollow"))
        return "; with this version of libfuse, only root can have that option";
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

static int attach_to_sealed(struct fs *fs)
{
    int seal;

    if (seal_lift(fs->path, &seal) != 0)
        return -1;
    fs->mount.seal_lock = seal_lock(fs->path);
    const int result = attach(fs, fs->path);
    seal_restore(seal);
    return result;
}

/* The lock keeps two daemons from both finding the mount point free. */
static int take_mount_point(struct fs *fs)
{
    const int lock = directory_lock_parent(fs->path);
    const int result = clear_the_way(fs->path) == 0 ? attach_to_sealed(fs) : -1;

    if (lock >= 0)
        close(lock);
    if (result != 0 || !sets_nosymfollow_itself(&fs->options) || set_nosymfollow(fs->path) == 0)
        return result;
    mount_end(fs);
    return -1;
}

static int mount_with_records(struct fs *fs, const struct records *records,
                              int (*prepare)(struct fs *fs))
{
    struct options *options = &fs->options;
    const bool is_on_demand = options->arguments.is_on_demand;
    int recalled = 0;

    if (is_on_demand && !options_outlive_mount(options))
        recalled = records_recall(records, fs->path, options);
    if (recalled < 0)
        return -1;
    /* Callers that come together take turns, or all but one would wait in vain for the database. */
    if (is_on_demand && options_outlive_mount(options) && records->directory >= 0)
        directory_lock(records->directory);
    if (mountpoint_state(fs->path) == MOUNT_LIVE)
        return refuse_to_stack(fs->path);
    if (prepare(fs) != 0 || take_mount_point(fs) != 0)
        return -1;

    report_adding("");
    if (!recalled)
        records_update(records, fs->path, options);
    return 0;
}

static int mount_resolved(struct fs *fs, int (*prepare)(struct fs *fs))
{
    const struct records records = records_open(options_outlive_mount(&fs->options));
    const int result = mount_with_records(fs, &records, prepare);

    records_close(&records);
    return result;
}

int mount_begin(struct fs *fs, int (*prepare)(struct fs *fs))
{
    const char *directory = fs->options.arguments.directory;

    if (mountpoint_check_device() != 0)
        return -1;
    if (mountpoint_resolve(directory, fs->path) == 0)
        return mount_resolved(fs, prepare);

    const int made = make_mount_point(directory);
    if (made < 0)
        return -1;
    const int result = mountpoint_resolve(directory, fs->path) == 0
                           ? mount_resolved(fs, prepare)
                           : report("cannot make the mount point '%s': %m", directory);
    if (result != 0)
        directories_remove(directory, made);
    return result;
}

void mount_end(struct fs *fs)
{
    fuse_session_unmount(fs->session);
    fuse_session_destroy(fs->session);
    if (fs->mount.seal_lock < 0)
        return;
    close(fs->mount.seal_lock);
    seal_remove(fs->path);
}
