/* Mounting a directory when a command needs it, so that scripts need no step to set it up. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "cli/mount/location.h"

/*
 * Like location_open, but first mounts the directory if it is missing, empty or a dead mount. A
 * missing directory below a mount is made instead, after mounting that again if it is down. Returns
 * 0, or -1 after a report.
 */
int on_demand_open(struct location *location, const char *path);

enum on_demand_result {
    ON_DEMAND_OPEN,
    ON_DEMAND_NO_MOUNT,
    ON_DEMAND_BAD_OPTIONS, /* A mount might be had, if $TTLFS_OPTIONS were put right. */
};

/*
 * Like on_demand_open, but a failure is not reported: `obstacle` gets its message. For the default
 * mount, it makes the parent too.
 */
enum on_demand_result on_demand_try(struct location *location, const char *path, bool is_default,
                                    char obstacle[static PATH_MAX]);
