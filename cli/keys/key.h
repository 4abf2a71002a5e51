/* One key, named by a path on a mount. Neither the key nor its directory need exist. */
#pragma once

#include <stdbool.h>

#include "cli/mount/location.h"

/* Callers may read all but the last of these, and only this module sets them. */
struct key {
    struct location location; /* the key's directory, or else the nearest one above it */
    const char *path;         /* borrowed, for messages */
    const char *name;         /* the last part of `path` */
    const char *rest;         /* the part of `path` that lies below `location` */
};

/*
 * Opens the key's directory, or if that is missing the nearest one above it, which must be on
 * ttlfs. It makes nothing. Returns 0, or -1 after a report.
 */
int key_open(struct key *key, const char *path);

/*
 * Follows the path again, since its directories may have changed. Returns 0, or -1 after a report.
 */
int key_reopen(struct key *key);

void key_close(const struct key *key);

/* Whether `location` is the key's own directory. If not, the key is absent. */
bool key_has_directory(const struct key *key);

/* Makes the missing directories, as mkdir -p does. Returns 0 or a negative errno. */
int key_make_directory(struct key *key);

/* Reports a negative errno about the key, and returns -1. */
int key_explain(const struct key *key, int error);

/*
 * Returns 1 if the key's value is `text`, with or without a final newline, 0 if it differs or is
 * absent, or -1 after a report.
 */
int key_has_value(const struct key *key, const char *text);
