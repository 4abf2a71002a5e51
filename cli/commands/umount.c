/* ttlfs umount: saves what is to be saved, unmounts, and waits for the daemon to go. */
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/place.h"
#include "cli/watch.h"
#include "common/progress.h"
#include "common/seal.h"

#define PATIENCE_MS 30000

/* How long readers of events get to close the file, once it has ended. */
#define READER_PATIENCE (2 * SECOND)
#define RETRY_US        5000

enum {
    FORCE
};

static const struct flag flags[] = {
    [FORCE] = {"force", 0, NULL, "Unmount even if the database cannot be saved"},
    {NULL, 0, NULL, NULL},
};

/* A descriptor that becomes readable when the mount's daemon exits, or -1 if it cannot be had. */
static int watch_daemon(const struct stats *stats)
{
    if (!stats->pid || stats->pid_namespace != (uint64_t)control_pid_namespace())
        return -1;
    return (int)syscall(SYS_pidfd_open, (pid_t)stats->pid, 0);
}

/* A child waits in fsync, which leaves this process free to tell how it is going. */
static bool save(const char *mount, struct stats *stats)
{
    struct progress progress = progress_begin();
    uint64_t total = 0;
    int status = -1;
    const pid_t child = signal(SIGCHLD, SIG_DFL) == SIG_ERR ? -1 : fork();

    if (child == 0) /* Any control file would do, but old kernels hold up its other readers. */
        _exit(fsync(watch_open(mount, "evict_cap", O_RDONLY)) != 0);
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0) {
        if (progress_is_due(&progress) && stats_read(mount, stats)) {
            total = MAX(total, stats->persist.persist_pending);
            progress_show(&progress, "saving", total - stats->persist.persist_pending, total);
        }
        (void)usleep(RETRY_US);
    }
    progress_end(&progress);
    return stats_read(mount, stats) && status == 0;
}

/* The daemon is not our child, but it leaves its database's log behind only if it failed. */
static bool has_left_log(const char *file)
{
    char log[ESCAPED_SIZE(PATH_MAX) + sizeof "-wal"];

    snprintf(log, sizeof log, "%s-wal", file);
    return access(log, F_OK) == 0;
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
        return FAIL("%s is not a ttlfs mount; 'findmnt -t " MOUNT_TYPE "' lists them", directory);

    struct stats stats = {0};
    const bool persists = state == MOUNT_LIVE && stats_read(mount, &stats) && *stats.persist_file;
    const bool is_saved = !persists || save(mount, &stats);
    const char *file = unescape(stats.persist_file);
    if (!is_saved && !flag_value(invocation, FORCE))
        return FAIL("cannot save to %s: %s; %s stays mounted, or --force drops its changes", file,
                    stats.persist_error, mount);

    struct pollfd daemon = {.fd = watch_daemon(&stats), .events = POLLIN};
    if (unmount(mount, state == MOUNT_DEAD) != 0)
        return STATUS_FAILED;
    if (state == MOUNT_DEAD) /* A live daemon does this as it ends. */
        seal_remove(mount);
    if (daemon.fd >= 0 && poll(&daemon, 1, PATIENCE_MS) <= 0)
        return FAIL("%s is unmounted, but its daemon is still running: a bind mount or another "
                    "mount namespace must be using it",
                    mount);
    if (!is_saved || (persists && daemon.fd >= 0 && has_left_log(file)))
        return FAIL("%s is unmounted, but the last save to %s failed: %s", mount, file,
                    strcmp(stats.persist_error, CONTROL_NO_ERROR) == 0 ? "see the system log"
                                                                       : stats.persist_error);
    return EXIT_SUCCESS;
}

const struct command umount_command = {
    .name = "umount",
    .synopsis = "[--force] [DIR]",
    .summary = "Unmount a store, which drops its keys unless it has persist=",
    .flags = flags,
    .most_operands = 1,
    .run = run,
};
