/*
 * Locking and checking the file before SQLite sees it. SQLite would rewrite a foreign database just
 * by closing it, and cannot tell a daemon that is serving from one that is about to let go.
 */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/util.h"
#include "store/persist/internal.h"
#include "store/persist/persist.h"

/* Bytes of the file to lock, far from SQLite's. */
enum lock {
    LOCK_OWNING,  /* locked until the daemon has closed the file */
    LOCK_SERVING, /* locked until it begins its last save */
};

#define SAVING_PATIENCE (30 * SECOND)
#define RETRY_US        2000

/*
 * How long to wait for a daemon that still serves. Just after `umount` or a kill, it may not have
 * noticed yet.
 */
#define SERVING_PATIENCE (2 * SECOND)

#define MAGIC "SQLite format 3"

/* The start of every SQLite database. Numbers are big-endian. */
struct header {
    char magic[sizeof MAGIC];
    uint16_t page_bytes;
    uint8_t write_version; /* SQLite opens the file read-only if this is above 2. */
    uint8_t read_version;
    uint8_t reserved_bytes; /* at the end of each page */
    char unused[7];
    uint32_t pages;
    char also_unused[28];
    uint32_t user_version;
    uint32_t vacuums;
    uint32_t application_id;
};

static struct flock lock_on(enum lock byte, short type)
{
    return (struct flock){.l_type = type, .l_start = byte, .l_len = 1};
}

static int set_lock(int file, enum lock byte, short type)
{
    const struct flock lock = lock_on(byte, type);

    if (fcntl(file, F_OFD_SETLK, &lock) == 0)
        return 0;
    return errno == EACCES ? -EAGAIN : -errno;
}

static int await_locks(int file, const struct watcher *watcher)
{
    const int64_t start_ns = clock_boot_ns();
    int error;

    while ((error = set_lock(file, LOCK_OWNING, F_WRLCK)) == -EAGAIN) {
        struct flock serving = lock_on(LOCK_SERVING, F_WRLCK);
        const int64_t waited_ns = clock_boot_ns() - start_ns;

        if (fcntl(file, F_OFD_GETLK, &serving) != 0)
            return -errno;
        if (serving.l_type != F_UNLCK && waited_ns > SERVING_PATIENCE)
            return IN_USE;
        if (waited_ns > SAVING_PATIENCE)
            return STILL_SAVING;
        if (!watcher->watch(watcher->context, "waiting for the last mount to save", 0, 0))
            return -ECANCELED;
        (void)usleep(RETRY_US);
    }
    if (error)
        return error;
    return set_lock(file, LOCK_SERVING, F_WRLCK);
}

void persist_begin_closing(const struct persist *persist)
{
    (void)set_lock(persist->file, LOCK_SERVING, F_UNLCK); /* At worst, the next is refused. */
}

static bool has_sibling(const struct persist *persist, const char *suffix)
{
    char path[PATH_MAX + sizeof "-journal"];
    struct stat status;

    snprintf(path, sizeof path, "%s%s", persist->path, suffix);
    return stat(path, &status) == 0 && status.st_size > 0;
}

static int check_header(struct persist *persist)
{
    struct header header = {0};
    struct stat status;

    if (fstat(persist->file, &status) != 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return FOREIGN;
    persist->had_log = has_sibling(persist, "-wal");
    /*
     * An empty file with a log has been cut short. But if we have just made the file, the log was
     * left behind by somebody who removed the old file to start afresh.
     */
    if (status.st_size == 0)
        return persist->had_log && !persist->was_made ? DAMAGED : 0;

    const ssize_t length = pread(persist->file, &header, sizeof header, 0);
    if (length < 0)
        return -errno;
    if (memcmp(header.magic, MAGIC, MIN((size_t)length, sizeof MAGIC)) != 0)
        return FOREIGN;
    if (length < (ssize_t)sizeof header)
        return DAMAGED;
    if (be32toh(header.application_id) != APPLICATION_ID)
        return FOREIGN;
    if (be32toh(header.user_version) > FORMAT_VERSION)
        return TOO_NEW;
    if (be16toh(header.page_bytes) != PAGE_BYTES || header.write_version > 2 ||
        header.reserved_bytes)
        return DAMAGED;

    const bool may_be_unfinished = persist->had_log || has_sibling(persist, "-journal");
    const off_t expected_bytes = (off_t)be32toh(header.pages) * PAGE_BYTES;
    return status.st_size < expected_bytes && !may_be_unfinished ? DAMAGED : 0;
}

int lock_file(struct persist *persist, const struct watcher *watcher)
{
    const int flags = O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

    persist->file = open(persist->path, flags | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    const bool is_new = persist->file >= 0;
    if (!is_new && errno == EEXIST)
        persist->file = open(persist->path, flags);
    if (persist->file < 0)
        return -errno;

    const int error = await_locks(persist->file, watcher);
    if (error)
        return error;
    /* Another daemon may have locked the new file first, and even have saved to it and gone. */
    persist->was_made = is_new && lseek(persist->file, 0, SEEK_END) == 0;
    return lock_is_on_path(persist) ? check_header(persist) : MOVED;
}

bool lock_is_on_path(const struct persist *persist)
{
    struct stat named;
    struct stat locked;

    return stat(persist->path, &named) == 0 && fstat(persist->file, &locked) == 0 &&
           named.st_dev == locked.st_dev && named.st_ino == locked.st_ino;
}

int lock_make_private(const struct persist *persist)
{
    const char *log = database_log_path(persist);

    if (fchmod(persist->file, S_IRUSR | S_IWUSR) != 0 ||
        (chmod(log, S_IRUSR | S_IWUSR) != 0 && errno != ENOENT))
        return -errno;
    return 0;
}
