/* Going through the names in one directory. */
#pragma once

/* Returns 0 to go on, or a negative errno to end the listing. -ENOENT counts as 0. */
typedef int listing_visitor(int directory, const char *name, void *context);

/*
 * Visits each name that starts with `prefix` in the directory `path` below `parent`, except those
 * that start with a dot. A directory that is missing has none. Returns 0 or a negative errno.
 */
int listing_visit(int parent, const char *path, const char *prefix, listing_visitor *visit,
                  void *context);
