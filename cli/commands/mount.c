/* ttlfs mount: becomes the daemon. */
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>

#include "cli/arguments/command.h"
#include "cli/fail.h"
#include "cli/mount/daemon.h"
#include "cli/mount/default.h"
#include "cli/process/umask.h"
#include "common/report.h"

enum {
    FOREGROUND,
    OPTIONS
};

static const struct flag flags[] = {
    [FOREGROUND] = {"foreground", 'f', NULL, "Stay in the foreground"},
    [OPTIONS] = {"options", 'o', "OPTIONS", "Mount options, separated by commas"},
    {NULL, 0, NULL, NULL},
};

/* The daemon prints the help, since it has the table of mount options. */
static int help(void)
{
    return daemon_exec((const char *[]){DAEMON, "--help", NULL});
}

static int run(const struct invocation *invocation)
{
    char default_path[PATH_MAX];
    const char *directory = invocation->operands[0];

    umask_spare_owner();
    if (!directory && default_mount_path(default_path, true) != 0)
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
