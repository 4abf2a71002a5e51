/* ttlfs umount: saves what is to be saved, unmounts, and waits for the daemon to go. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/mount/default.h"
#include "cli/watch/control.h"
#include "cli/watch/stats.h"
#include "common/clock.h"
#include "common/mountpoint.h"
#include "common/progress.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/seal.h"
#include "common/text/escape.h"
#include "common/util.h"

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

/*
 * Saves every change, and returns whether that worked. A child waits in fsync, so that this process
 * can show the progress.
 */
static bool save(const char *mount, struct stats *stats)
{
    struct progress progress = progress_begin();
    uint64_t total = 0;
    int status = -1;
    const pid_t child = signal(SIGCHLD, SIG_DFL) == SIG_ERR ? -1 : fork();

    /*
     * An fsync of any control file saves everything. This one is rarely read, which matters because
     * old kernels block the other readers of a file during its fsync.
     */
    if (child == 0)
        _exit(fsync(control_open(mount, "evict_cap", O_RDONLY)) != 0);
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0) {
        if (progress_is_due(&progress) && stats_read(mount, stats) == 0) {
            total = MAX(total, stats->persist.persist_pending);
            progress_show(&progress, "saving", total - stats->persist.persist_pending, total);
        }
        (void)usleep(RETRY_US);
    }
    progress_end(&progress);
    return stats_read(mount, stats) == 0 && status == 0;
}

/*
 * Whether the database's write-ahead log is still there. The daemon's exit status is not ours to
 * see, but it leaves the log behind only if its last save failed.
 */
static bool has_left_log(const char *file)
{
    char log[ESCAPED_SIZE(PATH_MAX) + sizeof "-wal"];

    snprintf(log, sizeof log, "%s-wal", file);
    return access(log, F_OK) == 0;
}

/* The daemon would wait for the last values too, but by then nobody could ask it how they fared. */
static void warn_of_unpublished(const char *mount, struct stats *stats)
{
    const int root = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (root >= 0) {
        (void)fsync(root); /* If this fails for a value, the count has it. */
        close(root);
    }
    if (stats_read(mount, stats) == 0 && stats->share.share_unpublished > 0)
        report("%s could not publish %" PRIu64 " of the values written to it; the log names them",
               mount, stats->share.share_unpublished);
}

/* Ends every reading of the events, which keeps the mount busy. Returns whether there was one. */
static bool end_events(const char *mount)
{
    const int stats = control_open(mount, "stats", O_RDONLY);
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

    if (!directory && default_mount_path(default_path, false) != 0)
        return STATUS_FAILED;
    directory = directory ? directory : default_path;

    const enum mount_state state =
        mountpoint_resolve(directory, mount) == 0 ? mountpoint_state(mount) : MOUNT_ABSENT;
    if (state == MOUNT_ABSENT)
        return FAIL("%s is not a ttlfs mount; 'findmnt -t " MOUNT_TYPE "' lists them", directory);

    struct stats stats = {0};
    const bool persists =
        state == MOUNT_LIVE && stats_read(mount, &stats) == 0 && *stats.persist_file;
    const bool is_saved = !persists || save(mount, &stats);
    const char *file = unescape_text(stats.persist_file);
    if (!is_saved && !flag_value(invocation, FORCE))
        return FAIL("cannot save to %s: %s; %s stays mounted, or --force drops its changes", file,
                    stats.persist_error, mount);
    if (*stats.share_server)
        warn_of_unpublished(mount, &stats);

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
    .summary = "Unmount a store; only persist=, disk= or share= keeps its keys",
    .flags = flags,
    .most_operands = 1,
    .run = run,
};
