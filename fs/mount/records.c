/*
 * A record is a file named by the hash of its mount point. It contains the mount point, for people
 * to search for, and then each option. All of these end with a NUL, as a path may have any other
 * byte.
 */
#include "fs/mount/records.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/directories.h"
#include "common/record_path.h"
#include "common/report.h"
#include "common/util.h"

#define LONGEST_RECORD (8 * PATH_MAX)

static bool is_ours(const struct stat *status)
{
    return status->st_uid == geteuid();
}

/* Returns 0 or an errno. */
static int make_private(int directory)
{
    struct stat status;

    if (fstat(directory, &status) != 0)
        return errno;
    if (!is_ours(&status))
        return EACCES;
    if (status.st_mode & (S_IRWXG | S_IRWXO) && fchmod(directory, S_IRWXU) != 0)
        return errno;
    return 0;
}

struct records records_open(bool create)
{
    char path[PATH_MAX];

    if (!record_directory(path))
        return (struct records){-1, ENOENT};
    if (create && directories_make(path, S_IRWXU, S_IRWXU) < 0)
        return (struct records){-1, errno};

    const int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return (struct records){-1, errno};
    const int error = make_private(directory);
    if (!error)
        return (struct records){directory, 0};
    close(directory);
    return (struct records){-1, error};
}

void records_close(const struct records *records)
{
    if (records->directory >= 0)
        close(records->directory);
}

/* Returns its length, or a negative errno. */
static ssize_t read_record(int directory, const char *name, char record[static LONGEST_RECORD])
{
    const int file = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    if (file < 0)
        return -errno;
    ssize_t length = read(file, record, LONGEST_RECORD);
    if (length < 0 || fstat(file, &status) != 0)
        length = -errno;
    else if (!is_ours(&status))
        length = -EACCES;
    else if (length == 0 || length != status.st_size || record[length - 1] != '\0')
        length = -EBADMSG;
    close(file);
    return length;
}

int records_recall(const struct records *records, const char *mount, struct options *options)
{
    char name[RECORD_NAME_SIZE];
    char record[LONGEST_RECORD];

    /* No record can have been written to a directory that is missing, or is somebody else's. */
    if (records->error == ENOENT || records->error == ENOTDIR || records->error == EACCES)
        return 0;
    if (records->error)
        return report("cannot open " RECORDS_PATH ": %s", strerror(records->error));

    record_name(mount, name);
    const ssize_t length = read_record(records->directory, name, record);
    if (length == -ENOENT)
        return 0;
    if (length <= 0 || strcmp(record, mount) != 0)
        return report("cannot read the options of %s from " RECORDS_PATH "/%s: %s; mount it with "
                      "'ttlfs mount'",
                      mount, name, strerror(length < 0 ? (int)-length : EBADMSG));

    const size_t skipped = strlen(mount) + 1;
    report_adding("; this mount's options are remembered, until 'ttlfs mount' gives it others");
    return options_replace(options, record + skipped, (size_t)length - skipped) == 0 ? 1 : -1;
}

/* Returns 0 or an errno. */
static int write_new(int directory, const char *name, const char *mount,
                     const struct options *options)
{
    const struct iovec parts[] = {{(char *)mount, strlen(mount) + 1},
                                  {options->given, options->given_length}};
    const size_t length = parts[0].iov_len + parts[1].iov_len;
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC;

    if (length > LONGEST_RECORD)
        return E2BIG;
    const int file = openat(directory, name, flags, S_IRUSR | S_IWUSR);
    if (file < 0)
        return errno;

    const ssize_t written = writev(file, parts, COUNT_OF(parts));
    int error = written < 0 || fsync(file) != 0 ? errno : 0;
    if (!error && (size_t)written != length)
        error = ENOSPC;
    close(file);
    return error;
}

/* The record is replaced in one step, and outlasts a power cut. Returns 0 or an errno. */
static int save(int directory, const char *name, const char *mount, const struct options *options)
{
    char new_name[RECORD_NAME_SIZE + sizeof ".new"];

    snprintf(new_name, sizeof new_name, "%s.new", name);
    int error = write_new(directory, new_name, mount, options);
    if (!error && (renameat(directory, new_name, directory, name) != 0 || fsync(directory) != 0))
        error = errno;
    if (error)
        (void)unlinkat(directory, new_name, 0);
    return error;
}

static void remove_record(int directory, const char *name, const char *mount)
{
    if (faccessat(directory, name, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    if (unlinkat(directory, name, 0) != 0 || fsync(directory) != 0)
        report("cannot remove the old options of %s from " RECORDS_PATH ": %m", mount);
    else
        report("%s no longer persists, and its last options are forgotten", mount);
}

void records_update(const struct records *records, const char *mount, const struct options *options)
{
    char name[RECORD_NAME_SIZE];

    record_name(mount, name);
    if (!options_outlive_mount(options)) {
        if (records->directory >= 0)
            remove_record(records->directory, name, mount);
        return;
    }
    const int error =
        records->error ? records->error : save(records->directory, name, mount, options);
    if (error)
        report("cannot remember the options of %s in " RECORDS_PATH
               ": %s; a mount made on demand will "
               "lack them",
               mount, strerror(error));
}
