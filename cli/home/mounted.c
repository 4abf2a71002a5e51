#include "cli/home/mounted.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/process/io.h"
#include "common/text/parse.h"
#include "common/util.h"

/* A copy of the label, since opening the entry to read it would be a use. */
#define ATTRIBUTE_LABEL "user.ttlfs.label"

/* O_PATH would not count as open, and a home could be evicted while it is empty. */
#define AS_DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static void set_place(struct home *home, const char *directory)
{
    home->backend = &mounted_backend;
    snprintf(home->path, sizeof home->path, "%s", directory);
}

static void name_home(bool is_shared, char name[static RUN_HOME_SIZE])
{
    if (is_shared)
        snprintf(name, RUN_HOME_SIZE, SHARED_RUN_HOME);
    else
        run_home_name(geteuid(), name);
}

int mounted_open_entry(struct home *home, const char *directory, const struct run_key *key)
{
    char name[RUN_HOME_SIZE];
    char path[PATH_MAX + RUN_HOME_SIZE + ENTRY_NAME_SIZE];

    name_home(key->is_shared, name);
    snprintf(path, sizeof path, "%s/%s/%s", directory, name, key->name);
    const int file = entry_open_file(AT_FDCWD, path, 0);
    if (file >= 0)
        set_place(home, directory);
    return file;
}

void mounted_place(struct home *home, const struct location *location, const char *directory)
{
    set_place(home, directory);
    home->location = *location;
}

int mounted_open(struct home *home, bool wants_shared, bool create)
{
    const int parent = home->location.directory;
    char name[RUN_HOME_SIZE];
    struct stat status;

    home->is_shared = wants_shared && home->location.is_shared;
    name_home(home->is_shared, name);
    int directory = openat(parent, name, AS_DIRECTORY);
    if (directory < 0 && errno == ENOENT && create) {
        if (mkdirat(parent, name, S_IRWXU) != 0 && errno != EEXIST)
            return -errno;
        directory = openat(parent, name, AS_DIRECTORY);
    }
    if (directory < 0)
        return -errno;
    if (fstat(directory, &status) != 0 || status.st_uid != geteuid()) {
        close(directory);
        return -EPERM;
    }
    home->directory = directory;
    home->staging = (struct staging){home->location.control, status.st_ino};
    return 0;
}

static int stage(const struct home *home, const char *prefix, const struct label *label,
                 struct staged *staged)
{
    struct location location = home->location;

    location.inode = home->staging.home; /* The home itself may have the budget. */
    const int error = staged_create(staged, &location, prefix, S_IRUSR | S_IWUSR);
    if (error)
        return error;
    return fsetxattr(staged->file, ATTRIBUTE_LABEL, label->bytes, label->length, 0) == 0 ? 0
                                                                                         : -errno;
}

static int publish(const struct home *home, const struct staged *staged, const char *name,
                   const struct entry *entry)
{
    char ttl[TIME_TEXT_SIZE];

    set_cost(staged->file, entry->result.run_ns);
    format_duration(entry->result.lifetime_ns, ttl);
    const int error = set_attribute(staged->file, ATTRIBUTE_TTL, ttl, 0);
    return error ? error : staged_publish(staged, &home->location, home->directory, name, true);
}

/* Attributes stay on the host that set them, so a shared entry has only the label in its file. */
static int read_label_in_file(int directory, const char *name, struct label *label)
{
    const int file = entry_open_file(directory, name, O_NOATIME);
    if (file < 0)
        return -errno;

    const int error = entry_read_label(file, label);
    close(file);
    return error;
}

static int read_label(int directory, const char *name, struct label *label)
{
    char path[NAME_MAX + 64];

    snprintf(path, sizeof path, "/proc/self/fd/%d/%s", directory, name);
    const ssize_t length = lgetxattr(directory == AT_FDCWD ? name : path, ATTRIBUTE_LABEL,
                                     label->bytes, sizeof label->bytes);
    if (length < 0 && errno == ENODATA && name_is_entry(name))
        return read_label_in_file(directory, name, label);
    label->length = (size_t)MAX(length, 0);
    return length < 0 ? -errno : 0;
}

/* A call that cannot be counted is served all the same. */
static void note(const struct home *home, struct run_report report, const struct entry *entry)
{
    const int file = entry ? entry->file : home->directory;

    if (file >= 0) {
        (void)ioctl(file, CONTROL_COUNT_RUN, &report);
        return;
    }
    const int parent = openat(home->location.directory, ".", AS_DIRECTORY);
    if (parent < 0)
        return;
    (void)ioctl(parent, CONTROL_COUNT_RUN, &report);
    close(parent);
}

const struct backend mounted_backend = {stage, publish, read_label, note, true};
