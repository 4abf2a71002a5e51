/*
 * Keeping a full disk from being a trap. Removing keys gives room back only after a commit, and a
 * commit needs room in the log. So the log must always be able to empty itself into the file, and
 * an empty log must have some room that is its own.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "store/persist/internal.h"

/* Removing large values logs about one page for every hundred that they fill. */
#define RESERVE_SHARE       64
#define LEAST_RESERVE_BYTES (128 << 10)

/*
 * Left to itself, SQLite grows the file only when it empties the log. If that failed, the two would
 * fill the disk between them, with a commit that can be neither finished nor undone.
 */
int room_take(const struct persist *persist, off_t bytes, off_t *old_bytes)
{
    struct stat status;

    if (fstat(persist->file, &status) != 0)
        return -errno;
    *old_bytes = status.st_size;
    if (bytes <= status.st_size)
        return 0;

    const int error = posix_fallocate(persist->file, status.st_size, bytes - status.st_size);
    if (error)
        room_give_back(persist, status.st_size);
    return error == EOPNOTSUPP ? 0 : -error;
}

void room_give_back(const struct persist *persist, off_t old_bytes)
{
    /* If this fails, the next checkpoint cuts the file down instead. */
    (void)!ftruncate(persist->file, old_bytes);
}

/* Takes as much of `bytes` as the disk has. Saving works without any, so no failure is an error. */
static void reserve_for_log(const struct persist *persist, off_t bytes)
{
    const int log = open(database_log_path(persist), O_WRONLY | O_CLOEXEC | O_NOFOLLOW);

    if (log < 0)
        return;
    while (bytes >= PAGE_BYTES && fallocate(log, FALLOC_FL_KEEP_SIZE, 0, bytes) != 0)
        bytes /= 2;
    close(log);
}

void room_reserve(struct persist *persist)
{
    struct statvfs disk;
    struct stat status;

    if (fstat(persist->file, &status) != 0 || fstatvfs(persist->file, &disk) != 0)
        return;
    persist->file_bytes = (uint64_t)status.st_size;
    persist->spare_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    reserve_for_log(persist, LEAST_RESERVE_BYTES + status.st_size / RESERVE_SHARE);
}
