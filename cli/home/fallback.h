/*
 * Where entries go if no mount can be had: a plain home for each DIR, called its folder, in
 * /dev/shm/ttlfs-UID. That is memory, so that a token reaches no disk. DIR must be as
 * fallback_resolve gives it. Functions that return an int give 0 or a negative errno.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "cli/home/home.h"

/* Like realpath, but the end of the path may be missing. */
int fallback_resolve(const char *directory, char resolved[static PATH_MAX]);

/* Resolves DIR, and says whether it may have a folder: not if its entries are meant to last. */
bool fallback_is_allowed(const char *directory, char resolved[static PATH_MAX]);

/*
 * Opens DIR's folder. After a failure the home's path is the directory at fault: -EPERM says that
 * it is not private, and -EMEDIUMTYPE that it is not in memory.
 */
int fallback_open(struct home *home, const char *directory, bool create);

/* Whether the home is one of the folders. */
bool fallback_has(const struct home *home);

/* Takes an open folder and its DIR. Returns 0 to go on, or a negative errno. */
typedef int fallback_visitor(const struct home *home, const char *directory, void *context);

/* Visits each of this user's folders. */
int fallback_visit(fallback_visitor *visit, void *context);

/* Removes a folder if it has no entry, and has had none for a while. */
void fallback_remove_if_idle(const struct home *home);
