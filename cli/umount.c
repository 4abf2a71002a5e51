/* ttlfs umount: unmounts, and waits for the daemon to go. */
#include <poll.h>
#include <sys/syscall.h>

#include "cli/place.h"
#include "cli/watch.h"

#define PATIENCE_MS 30000

/* How long readers of events get to close the file, once it has ended. */
#define READER_PATIENCE (2 * SECOND)
#define RETRY_US        5000

/* A descriptor that becomes readable when the mount's daemon exits, or -1 if it cannot be had. */
static int watch_daemon(const char *mount)
{
    struct stats stats;

    if (!stats_read(mount, &stats) || stats.pid_namespace != (uint64_t)control_pid_namespace())
        return -1;
    return (int)syscall(SYS_pidfd_open, (pid_t)stats.pid, 0);
}

/* Returns whether anybody was reading them. */
static bool end_events(const char *mount)
{
    const int stats = watch_open(mount, "stats", O_RDONLY);
    if (stats < 0)
        return false;
    const int readers = ioctl(stats, CONTROL_END_EVENTS);
    close(stats);
    return readers > 0;
}

static int unmount(const char *mount, bool is_dead)
{
    int result = mountpoint_unmount(mount, is_dead);

    if (result == -EBUSY && end_events(mount)) {
        const int64_t give_up_ns = clock_boot_ns() + READER_PATIENCE;
        while ((result = mountpoint_unmount(mount, false)) == -EBUSY &&
               clock_boot_ns() < give_up_ns)
            (void)usleep(RETRY_US);
    }
    if (result == -EBUSY)
        return report("%s is busy: close its files and leave its directories first", mount);
    return result;
}

static int run(const struct invocation *invocation)
{
    char default_path[PATH_MAX];
    char mount[PATH_MAX];
    const char *directory = invocation->operands[0];

    if (!directory && place_default(default_path, false) != 0)
        return STATUS_FAILED;
    directory = directory ? directory : default_path;

    const enum mount_state state =
        mountpoint_resolve(directory, mount) == 0 ? mountpoint_state(mount) : MOUNT_ABSENT;
    if (state == MOUNT_ABSENT)
        return FAIL("%s is not a ttlfs mount", directory);

    struct pollfd daemon = {.fd = state == MOUNT_LIVE ? watch_daemon(mount) : -1, .events = POLLIN};
    if (unmount(mount, state == MOUNT_DEAD) != 0)
        return STATUS_FAILED;
    if (daemon.fd >= 0 && poll(&daemon, 1, PATIENCE_MS) <= 0)
        return FAIL("%s is unmounted, but its daemon is still running: a bind mount or another "
                    "mount namespace must be using it",
                    mount);
    return EXIT_SUCCESS;
}

const struct command umount_command = {
    .name = "umount",
    .synopsis = "[DIR]",
    .summary = "Unmount a store, dropping its keys",
    .most_operands = 1,
    .run = run,
};
