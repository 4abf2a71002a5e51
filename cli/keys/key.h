/* One key, named by a path on a mount. The key itself need not exist. */
#pragma once

#include "cli/mount/location.h"

/* Callers may read these, but only this module sets them. */
struct key {
    struct location location; /* of the key's directory */
    const char *path;         /* borrowed, for messages */
    const char *name;         /* the last part of `path` */
};

/* Opens the key's directory, which must be on ttlfs. Returns 0, or -1 after a report. */
int key_open(struct key *key, const char *path);

/* Reports a negative errno about the key, and returns -1. */
int key_explain(const struct key *key, int error);

/*
 * Returns 1 if the key's value is `text`, with or without a final newline, 0 if it differs or is
 * absent, or -1 after a report.
 */
int key_has_value(const struct key *key, const char *text);
