/*
 * A home is the directory that has one user's entries. An entry on its way there is a file in the
 * staging directory whose name tells its home and its own name, so that a flush can cancel it. Each
 * function returns 0 or a negative errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "cli/keys/staged.h"
#include "cli/mount/location.h"

/* Callers may read these. */
struct home {
    int directory; /* for the caller to close */
    ino_t inode;
};

/* Opens this user's home in a location. One that belongs to another user gives -EPERM. */
int home_open(struct home *home, const struct location *location, bool create);

/* Creates the staged file that is to become the entry `name`. */
int home_stage_entry(const struct home *home, const struct location *location, const char *name,
                     struct staged *staged);

/* Keeps the runs in progress for a home from being stored, if their names start with `prefix`. */
int home_cancel_runs(const struct location *location, ino_t home, const char *prefix);

/* Removes the entry `name` from `directory`, if it is there, and cancels its run. */
int home_forget(const char *directory, const char *name);
