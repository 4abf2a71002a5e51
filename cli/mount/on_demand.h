/* Mounting a directory when a command needs it, so that scripts need no step to set it up. */
#pragma once

#include "cli/mount/location.h"

/*
 * Like location_open, but first mounts the directory if it is missing, empty or a dead mount. A
 * missing directory below a mount is made instead, after mounting that again if it is down. Returns
 * 0, or -1 after a report.
 */
int on_demand_open(struct location *location, const char *path);
