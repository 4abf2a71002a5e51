/* persist= at the daemon's start and end: finding the file, loading it, and the last save. */
#pragma once

#include <limits.h>

#include "fs/libfuse.h"
#include "store/persist/persist.h"

struct database {
    struct persist *persist;
    char path[PATH_MAX];
};

/*
 * Both take the lock themselves, do nothing without persist=, and return 0, or -1 after a report.
 * If `were_files_closed`, fills whose RELEASE never came count as having ended.
 */
int database_load(struct fs *fs);
int database_close(struct fs *fs, bool were_files_closed);

/* Null without persist=. */
struct persist *database_of(const struct fs *fs);
const char *database_path(const struct fs *fs);
