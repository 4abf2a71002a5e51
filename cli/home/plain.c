#include "cli/home/plain.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "cli/home/sweep.h"
#include "cli/home/usage.h"
#include "cli/mount/wanted.h"
#include "cli/process/environment.h"
#include "cli/process/io.h"
#include "common/report.h"
#include "common/seal.h"
#include "common/text/parse.h"
#include "common/util.h"

/* The default size, unless this share of the filesystem is less. */
#define DEFAULT_SIZE_BYTES (UINT64_C(256) << 20)
#define FILESYSTEM_DIVISOR 4

int plain_open_private(int parent, const char *name, bool create, ino_t *inode)
{
    const int how = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    struct stat status;

    int directory = openat(parent, name, how);
    if (directory < 0 && errno == ENOENT && create) {
        if (mkdirat(parent, name, S_IRWXU) != 0 && errno != EEXIST)
            return -errno;
        directory = openat(parent, name, how);
    }
    if (directory < 0) {
        const int error = -errno;
        const bool is_there =
            error != -ENOENT && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        return is_there && (error == -ENOTDIR || error == -EACCES) ? -EPERM : error;
    }
    if (fstat(directory, &status) != 0 || status.st_uid != geteuid() ||
        status.st_mode & (S_IRWXG | S_IRWXO)) {
        close(directory);
        return -EPERM;
    }
    *inode = status.st_ino;
    return directory;
}

int plain_open(struct home *home, int parent, const char *name, bool create)
{
    ino_t inode = 0;
    const int directory = plain_open_private(parent, name, create, &inode);

    if (directory < 0)
        return directory;
    home->backend = &plain_backend;
    home->directory = directory;
    home->staging = (struct staging){directory, inode};
    return 0;
}

int plain_open_in(struct home *home, const char *directory, bool create)
{
    int seal;

    snprintf(home->path, sizeof home->path, "%s/" PLAIN_HOME "%u", directory, geteuid());
    int error = plain_open(home, AT_FDCWD, home->path, create);

    /* A mount point that ttlfs made is not writable, so that nothing lands in it by mistake. */
    if (error == -EACCES && create && seal_lift(directory, &seal) == 0) {
        error = plain_open(home, AT_FDCWD, home->path, true);
        seal_restore(seal);
    }
    return error;
}

int plain_explain(const struct home *home, int error)
{
    if (error == -EPERM)
        return report("%s is not a private directory of yours", home->path);
    return report("cannot use %s: %s", home->path, strerror(-error));
}

static int choose_size(struct home *home)
{
    char text[PATH_MAX];
    struct statfs filesystem;

    if (wanted_option("size", text)) {
        if (parse_memory_size(text, &home->size_bytes) == 0 && home->size_bytes > 0)
            return 0;
        return report("TTLFS_OPTIONS: '%s' is not a size, such as 64M, 1.5G or 25%% (of RAM)",
                      text);
    }
    if (fstatfs(home->directory, &filesystem) != 0)
        return plain_explain(home, -errno);

    /* A filesystem that has no limit says that it has no blocks. */
    const uint64_t share = filesystem.f_blocks / FILESYSTEM_DIVISOR * (uint64_t)filesystem.f_frsize;
    home->size_bytes = share > 0 ? MIN(share, DEFAULT_SIZE_BYTES) : DEFAULT_SIZE_BYTES;
    return 0;
}

int plain_prepare(struct home *home)
{
    if (choose_size(home) != 0)
        return -1;

    /* On a full filesystem, these may free the room that the next steps need. */
    sweep_staging(home);
    sweep_if_due(home);
    if (mkdirat(home->directory, STAGING_NAME, S_IRWXU) != 0 && errno != EEXIST)
        return plain_explain(home, -errno);
    return 0;
}

int plain_is_asked_for(void)
{
    static const char *const words[][2] = {
        {"0", "1"}, {"no", "yes"}, {"false", "true"}, {"off", "on"}};
    const char *value = getenv_or_empty("TTLFS_PLAIN");

    if (!*value)
        return 0;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        for (int answer = 0; answer <= 1; answer++) {
            if (text_is(value, words[i][answer]))
                return answer;
        }
    }
    return report("TTLFS_PLAIN: '%s' is neither 1 nor 0", value);
}

/* Returns -EAGAIN if another caller took the new file for litter before it was claimed. */
static int create_claimed(const struct home *home, const char *prefix, struct staged *staged)
{
    struct stat status;
    uint64_t random;

    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return -errno;
    snprintf(staged->path, sizeof staged->path, STAGING_NAME "/%s%" PRIx64, prefix, random);
    staged->file = openat(home->directory, staged->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          S_IRUSR | S_IWUSR);
    if (staged->file < 0)
        return -errno;

    const int error = staging_claim(staged->file, false);
    if (error)
        return error;
    if (fstat(staged->file, &status) != 0)
        return -errno;
    return status.st_nlink > 0 ? 0 : -EAGAIN;
}

static int stage(const struct home *home, const char *prefix, const struct label *label,
                 struct staged *staged)
{
    int error;

    while ((error = create_claimed(home, prefix, staged)) == -EAGAIN && staged->file >= 0) {
        close(staged->file);
        staged->file = -1;
    }
    return error ? error : entry_write_label(staged->file, label);
}

static int publish(const struct home *home, const struct staged *staged, const char *name,
                   const struct entry *entry)
{
    struct usage usage;

    /* The entry is counted first, since a count that is too high only brings a sweep forward. */
    const int error = usage_add(home->directory, entry->size, entry->result.lifetime_ns, &usage);
    if (error)
        return error;
    touch_file(staged->file);
    if (renameat(home->directory, staged->path, home->directory, name) != 0)
        return -errno;
    if (usage.bytes > home->size_bytes)
        sweep_to_size(home, &usage);
    return 0;
}

static int read_label(int directory, const char *name, struct label *label)
{
    const int file = entry_open_file(directory, name, O_NOATIME);
    if (file < 0)
        return -errno;

    /* A staged file that nobody claims was left by a run that was killed. */
    const int error =
        name_is_entry(name) || staging_is_claimed(file) ? entry_read_label(file, label) : -ENOENT;
    close(file);
    return error;
}

static void note(const struct home *home, struct run_report report, const struct entry *entry)
{
    (void)report;
    if (!entry)
        return;
    touch_file(entry->file);
    sweep_if_due(home);
}

const struct backend plain_backend = {stage, publish, read_label, note, false};
