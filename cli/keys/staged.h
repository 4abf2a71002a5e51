/*
 * Writing a value in the mount's staging directory, and renaming it into position, so that it
 * appears in one step. The daemon removes a file that is closed while it is still there, so a
 * killed command leaves nothing behind. Both functions return 0 or a negative errno.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "cli/mount/location.h"

struct staged {
    int file;            /* for the caller to write and to close */
    char path[NAME_MAX]; /* private: its path from the control directory */
};

/* Creates the file, in the location's budget, under a name that is random after `prefix`. */
int staged_create(struct staged *staged, const struct location *location, const char *prefix,
                  mode_t mode);

/* Renames it to `name` in `directory`. Without `may_replace`, a name in use gives -EEXIST. */
int staged_publish(const struct staged *staged, const struct location *location, int directory,
                   const char *name, bool may_replace);
