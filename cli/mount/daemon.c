#include "cli/mount/daemon.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/fail.h"
#include "cli/mount/shed.h"
#include "cli/process/child.h"
#include "cli/process/environment.h"
#include "common/report.h"
#include "common/util.h"

int daemon_exec(const char *const *arguments)
{
    static const char *const relatives[] = {"", "/../sbin"};
    char self[PATH_MAX];
    char path[PATH_MAX + sizeof "/../sbin/" DAEMON];

    /* Look beside this program and in its prefix's sbin first, since cron's PATH has no sbin. */
    if (realpath("/proc/self/exe", self)) {
        const char *directory = dirname(self);
        for (size_t i = 0; i < COUNT_OF(relatives); i++) {
            snprintf(path, sizeof path, "%s%s/" DAEMON, directory, relatives[i]);
            execv(path, (char *const *)arguments);
        }
    }
    execvp(DAEMON, (char *const *)arguments);
    const int error = errno;
    report("cannot run " DAEMON ": %s; build or install it beside ttlfs", strerror(error));
    return exec_failure_status(error);
}

/* Waits for the daemon to exit or detach, and returns its status. */
static int await(pid_t child)
{
    int status;

    if (waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
        return STATUS_FAILED;
    return WEXITSTATUS(status);
}

int daemon_run(const char *const *arguments)
{
    const pid_t child = fork();

    if (child < 0)
        return FAIL("cannot start " DAEMON ": %m");
    if (child == 0)
        _exit(daemon_exec(arguments));
    return await(child);
}

int daemon_check_options(void)
{
    const char *options = getenv_or_empty("TTLFS_OPTIONS");
    return *options ? daemon_run((const char *[]){DAEMON, "--check", "-o", options, NULL}) : 0;
}

int daemon_mount_on_demand(const char *directory)
{
    const char *options = getenv_or_empty("TTLFS_OPTIONS");
    const char *const arguments[] = {DAEMON, "--on-demand", "-o", options, "--", directory, NULL};
    const pid_t child = fork();

    if (child < 0)
        return FAIL("cannot start " DAEMON ": %m");
    if (child == 0) {
        report_adding(""); /* The parent repeats any message, and adds the ending itself. */
        _exit(shed_inheritance() == 0 ? daemon_exec(arguments) : STATUS_FAILED);
    }
    return await(child);
}
