/* ttlfs umount: unmounts, and waits for the daemon to go. */
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include "cli/cli.h"

#define PATIENCE_MS 30000

/* A descriptor that becomes readable when the mount's daemon exits, or -1 if it cannot be had. */
static int watch_daemon(const char *mount)
{
    char path[PATH_MAX + sizeof "/" CONTROL_NAME "/stats"];
    char line[256];
    int64_t pid = 0;

    snprintf(path, sizeof path, "%s/" CONTROL_NAME "/stats", mount);
    FILE *stats = fopen(path, "re");
    if (!stats)
        return -1;
    while (fgets(line, sizeof line, stats)) {
        if (strncmp(line, "pid ", 4) == 0 && parse_integer(line + 4, 10, 1, INT_MAX, &pid) == 0)
            break;
    }
    fclose(stats);
    return (int)syscall(SYS_pidfd_open, (pid_t)pid, 0);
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
    if (mountpoint_unmount(mount, state == MOUNT_DEAD) != 0)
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
