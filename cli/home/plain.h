/*
 * The back end of a home in an ordinary directory. Beside the entries it has a staging directory
 * and a file that tracks its usage. An entry's mtime is its last use. Functions that return an int
 * give 0 or a negative errno, unless they say otherwise.
 */
#pragma once

#include <stdbool.h>

#include "cli/home/home.h"

extern const struct backend plain_backend;

/*
 * Opens a directory that is this user's alone, and no link. Returns the descriptor or a negative
 * errno, which is -EPERM for anything else of that name.
 */
int plain_open_private(int parent, const char *name, bool create, ino_t *inode);

/* Opens the home `name` in `parent`. The caller sets its path. */
int plain_open(struct home *home, int parent, const char *name, bool create);

/* Opens the home that --plain keeps in a directory, and sets its path even if that fails. */
int plain_open_in(struct home *home, const char *directory, bool create);

/* Readies an open home for writing. Returns 0, or -1 after a report. */
int plain_prepare(struct home *home);

/* Reports an error from opening the home, and returns -1. */
int plain_explain(const struct home *home, int error);

/* Whether $TTLFS_PLAIN asks for what --plain does. Returns 1 or 0, or -1 after a report. */
int plain_is_asked_for(void);
