#include "cli/daemon.h"

#include <libgen.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/shed.h"

int daemon_exec(const char *const *arguments)
{
    static const char *const places[] = {"", "/../sbin"};
    char self[PATH_MAX];
    char path[PATH_MAX + sizeof "/../sbin/" DAEMON];

    /* Beside this program, or installed with it: cron's PATH has no sbin. */
    if (realpath("/proc/self/exe", self)) {
        const char *directory = dirname(self);
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            snprintf(path, sizeof path, "%s%s/" DAEMON, directory, places[i]);
            execv(path, (char *const *)arguments);
        }
    }
    execvp(DAEMON, (char *const *)arguments);
    report("cannot run " DAEMON ": %m; build or install it beside ttlfs");
    return errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/* Takes what fork returned in the parent, and returns the daemon's status. */
static int await(pid_t child)
{
    int status;

    if (child < 0)
        return FAIL("cannot start " DAEMON ": %m");
    if (waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
        return STATUS_FAILED;
    return WEXITSTATUS(status);
}

int daemon_run(const char *const *arguments)
{
    const pid_t child = fork();

    if (child == 0)
        _exit(daemon_exec(arguments));
    return await(child);
}

int daemon_mount_on_demand(const char *directory)
{
    const char *options = getenv("TTLFS_OPTIONS");
    const char *const arguments[] = {DAEMON, "--on-demand", "-o", options ? options : "",
                                     "--",   directory,     NULL};
    const pid_t child = fork();

    if (child == 0) {
        report_adding(""); /* The parent passes a complaint on, with its own ending. */
        _exit(shed_inheritance() == 0 ? daemon_exec(arguments) : STATUS_FAILED);
    }
    return await(child);
}
