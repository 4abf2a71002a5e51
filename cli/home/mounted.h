/* The back end of a home on a mount: DIR/ttlfs-run-UID, or DIR/ttlfs-run-shared. */
#pragma once

#include <stdbool.h>

#include "cli/home/home.h"
#include "cli/mount/location.h"
#include "cli/run/key.h"

extern const struct backend mounted_backend;

/*
 * Opens an entry in one system call, which is all that a hit needs of its home. Returns the
 * descriptor, or -1 and leaves the home as it was.
 */
int mounted_open_entry(struct home *home, const char *directory, const struct run_key *key);

/* Puts the home in `location`, which it takes over, and whose path is `directory`. */
void mounted_place(struct home *home, const struct location *location, const char *directory);

/* Opens a home that has been placed. Returns 0 or a negative errno: -EPERM if it is another's. */
int mounted_open(struct home *home, bool wants_shared, bool create);
