/* ttlfs mount: starts the daemon, which is a program of its own so that this one starts fast. */
#include <libgen.h>
#include <sys/wait.h>

#include "cli/place.h"

enum {
    FOREGROUND,
    OPTIONS
};

static const struct flag flags[] = {
    [FOREGROUND] = {"foreground", 'f', NULL, "Stay in the foreground"},
    [OPTIONS] = {"options", 'o', "OPTIONS", "Mount options, separated by commas"},
    {NULL, 0, NULL, NULL},
};

/* Replaces this process, or returns the status to exit with. */
static int daemon_exec(const char *const *arguments)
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

int daemon_run(const char *const *arguments)
{
    const pid_t child = fork();
    int status;

    if (child == 0)
        _exit(daemon_exec(arguments));
    if (child < 0)
        return FAIL("cannot start " DAEMON ": %m");
    return waitpid(child, &status, 0) > 0 && WIFEXITED(status) ? WEXITSTATUS(status)
                                                               : STATUS_FAILED;
}

/* The daemon has the table of mount options. */
static int help(void)
{
    return daemon_exec((const char *[]){DAEMON, "--help", NULL});
}

static int run(const struct invocation *invocation)
{
    char default_path[PATH_MAX];
    const char *directory = invocation->operands[0];

    if (!directory && place_default(default_path, true) != 0)
        return STATUS_FAILED;

    const char **arguments = calloc(2 * invocation->use_count + 4, sizeof *arguments);
    if (!arguments)
        return FAIL("%m");
    const char **next = arguments;
    *next++ = DAEMON;
    for (size_t i = 0; i < invocation->use_count; i++) {
        const struct flag_use *use = &invocation->uses[i];
        *next++ = use->flag == FOREGROUND ? "-f" : "-o";
        if (use->flag == OPTIONS)
            *next++ = use->value;
    }
    *next++ = "--";
    *next = directory ? directory : default_path;

    const int status = daemon_exec(arguments);
    free(arguments);
    return status;
}

const struct command mount_command = {
    .name = "mount",
    .synopsis = "[DIR] [-f] [-o OPTIONS]",
    .summary = "Mount an expiring store",
    .flags = flags,
    .most_operands = 1,
    .help = help,
    .run = run,
};
