/* ttlfs dir: the default mount's path, for scripts that use plain files. */
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/arguments/command.h"
#include "cli/mount/database.h"
#include "cli/mount/default.h"
#include "cli/mount/location.h"
#include "cli/mount/on_demand.h"
#include "cli/process/umask.h"
#include "common/report.h"

static int run(const struct invocation *invocation)
{
    char path[PATH_MAX];
    struct location location;

    umask_spare_owner();
    (void)invocation;
    if (default_mount_path(path, true) != 0 || on_demand_open(&location, path) != 0)
        return STATUS_FAILED;
    database_warn_if_lacking(path);
    puts(path);
    return EXIT_SUCCESS;
}

const struct command dir_command = {
    .name = "dir",
    .synopsis = "",
    .summary = "Print the default mount's path, and mount it if need be",
    .run = run,
};
