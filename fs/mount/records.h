/*
 * The options of mounts that have something to come back to, such as a database. A mount made on
 * demand reuses them, or after a crash it would come up empty and keep nothing.
 *
 * A record is used whole or not at all. Mixing it with the caller's options would let a size= or a
 * ttl= that was meant for a throwaway cache cost the database its keys.
 */
#pragma once

#include "fs/options/options.h"

/* The directory of this user's records, opened before the mount might cover it. */
struct records {
    int directory; /* or -1 */
    int error;     /* the errno that says why not */
};

/* If `create` is set, makes the directory if need be. A failure is left in `error`. */
struct records records_open(bool create);
void records_close(const struct records *records);

/*
 * Replaces the options with those of the resolved mount point's record. Returns 1, 0 if there is
 * no record, or -1 after a report.
 */
int records_recall(const struct records *records, const char *mount, struct options *options);

/* Records a new mount's options, or removes the record if it needs none. Warns if that fails. */
void records_update(const struct records *records, const char *mount,
                    const struct options *options);
