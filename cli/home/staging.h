/*
 * A run in progress has two files in a staging directory: its lock, and the entry that it is
 * writing. Their names tell the home and the entry, so that the run can be listed and cancelled.
 * Functions that return an int give 0 or a negative errno.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "common/protocol.h"

#define STAGING_NAME CONTROL_STAGING_NAME

struct staging {
    int parent; /* borrowed: the directory that has the staging directory in it */
    ino_t home; /* One staging directory serves all of a user's homes on a mount. */
};

#define STAGED_PREFIX_SIZE (NAME_MAX / 2)

/* Gives the path of an entry's lock, from the parent. On a mount it is in the home's budget. */
void staging_lock_path(struct staging staging, const char *name, char path[static NAME_MAX]);

/* Gives how the name of a staged entry starts. The rest is random. */
void staging_prefix(struct staging staging, const char *name,
                    char prefix[static STAGED_PREFIX_SIZE]);

/* Takes a staged file, and the name of the entry that it is to become. */
typedef int staging_visitor(int directory, const char *file, const char *name, void *context);

/* Visits the staged entries of the home. */
int staging_visit(struct staging staging, staging_visitor *visit, void *context);

/*
 * Keeps the runs whose entries' names start with `prefix` from being stored, and frees those who
 * wait for them.
 */
int staging_cancel(struct staging staging, const char *prefix);

/*
 * A file's owner locks its first byte, so that one left by a process that was killed can be told.
 * Returns -EAGAIN if it is another's. A wait ends with -EINTR when a signal is caught.
 */
int staging_claim(int file, bool may_wait);
bool staging_is_claimed(int file);
