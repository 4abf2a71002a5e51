#include "cli/home/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"

/* What the smallest file takes on most filesystems. */
#define BLOCK_BYTES 4096

/* The lock is kept for microseconds, so whoever has had it for this long has been stopped. */
#define LOCK_PATIENCE (100 * MILLISECOND)
#define LOCK_RETRY    (100 * MICROSECOND)

uint64_t usage_of_size(uint64_t size)
{
    return howmany(size, BLOCK_BYTES) * BLOCK_BYTES;
}

static int read_figures(int file, struct usage *usage)
{
    const ssize_t length = pread(file, usage, sizeof *usage, 0);

    if (length != sizeof *usage)
        *usage = (struct usage){0};
    return length < 0 ? -errno : 0;
}

int usage_read(int home, struct usage *usage)
{
    const int file = openat(home, USAGE_NAME, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

    *usage = (struct usage){0};
    if (file < 0)
        return errno == ENOENT ? 0 : -errno;
    const int error = read_figures(file, usage);
    close(file);
    return error;
}

/* Gives up after a while. A change that is then lost is made good by the next sweep. */
static void try_to_lock(int file)
{
    const int64_t give_up_ns = clock_boot_ns() + LOCK_PATIENCE;

    while (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_boot_ns() < give_up_ns)
        (void)nanosleep(&(struct timespec){.tv_nsec = LOCK_RETRY}, NULL);
}

int usage_change(int home, usage_changer *change, const void *context, struct usage *usage)
{
    const int file =
        openat(home, USAGE_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return -errno;

    try_to_lock(file);
    int error = read_figures(file, usage);
    if (!error) {
        change(usage, context);
        const ssize_t written = pwrite(file, usage, sizeof *usage, 0);
        if (written != sizeof *usage)
            error = written < 0 ? -errno : -ENOSPC;
    }
    close(file);
    return error;
}

static void add(struct usage *usage, const void *context)
{
    const struct usage *added = context;

    usage->bytes += added->bytes;
    usage->entries += added->entries;
    usage->first_deadline_ns = MIN(usage->first_deadline_ns, added->first_deadline_ns);
}

int usage_add(int home, uint64_t size, int64_t lifetime_ns, struct usage *usage)
{
    const struct usage added = {
        .bytes = usage_of_size(size),
        .entries = 1,
        .first_deadline_ns = time_after(clock_wall_ns(), lifetime_ns),
    };
    return usage_change(home, add, &added, usage);
}
