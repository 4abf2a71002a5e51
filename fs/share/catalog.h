/*
 * The names that may exist below a directory. The server can list only by a SCAN of all its keys,
 * so one SCAN serves every directory below, and its catalog is kept for a short while.
 *
 * A catalog only grows: it has what the SCAN found, and every path that has changed since. So it
 * lacks no name, and whoever uses one asks the server which of its names are there now.
 */
#pragma once

#include <bsd/sys/tree.h>

#include "fs/share/link.h"

/* How many names are asked about at once. */
#define CATALOG_BATCH 128

struct catalog_entry {
    RB_ENTRY(catalog_entry) tree;
    uint16_t name_offset; /* in `path` */
    char path[];
};

struct catalogs {
    struct catalog *all;
    size_t bytes;
};

/*
 * Returns a catalog that covers the directory, for the caller to release. Otherwise the request
 * waits for one, or has got an error, and this returns null.
 */
struct catalog *catalog_acquire(fuse_req_t request, const char *directory);
void catalog_release(struct fs *fs, struct catalog *catalog);

/* The entry in the directory that follows `previous`, or its first for null; or null at the end. */
const struct catalog_entry *catalog_next(struct catalog *catalog, const char *directory,
                                         const struct catalog_entry *previous);

/* Asks which of the entries exist. The reply has a letter for each: see script_classify. */
void catalog_classify(struct fs *fs, struct call *call, const struct catalog_entry *const *entries,
                      size_t count);

/* The path may have come to exist. */
void catalogs_note(struct fs *fs, const char *path);

/* Changes may have been missed, so no new listing is to use the catalogs that there are. */
void catalogs_retire(struct fs *fs);

/* Frees those that have not been used of late, and returns when to look again, or NEVER. */
int64_t catalogs_expire(struct fs *fs, int64_t now_ns);
