/*
 * persist= and disk= at the daemon's start and end: finding the database, loading it, and the last
 * save. Under disk= the database is the directory's index.
 */
#pragma once

#include <limits.h>

#include "fs/libfuse.h"
#include "store/persist/persist.h"

struct database {
    struct persist *persist;
    char path[PATH_MAX];
    int made_directories; /* for disk=, which a mount that fails takes back */
};

/*
 * Both take the lock themselves, do nothing without a database, and return 0, or -1 after a report.
 * If `were_files_closed`, fills whose RELEASE never came count as having ended.
 */
int database_load(struct fs *fs);
int database_close(struct fs *fs, bool were_files_closed);

/* Null without persist= or disk=. */
struct persist *database_of(const struct fs *fs);
const char *database_path(const struct fs *fs);
