/*
 * The DIR that `ls` or `flush` is given. It need not be on a mount if `ttlfs run` keeps its entries
 * without one.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "cli/mount/location.h"

struct place {
    char path[PATH_MAX];
    bool has_plain_homes;
    bool is_on_mount;
    struct location location; /* if it is on a mount, for the caller to close */
};

/* Opens `path`, or the default mount if that is null. Returns 0, or -1 after a report. */
int place_open(struct place *place, const char *path);
