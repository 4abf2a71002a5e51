/*
 * With a mount down, a value written to its directory would land on the disk and never expire. So
 * a mount point that ttlfs makes is sealed: it has no write permission, except for the moment in
 * which fusermount3 needs it. The sticky bit, useless on a private directory, marks it as ours, so
 * that the next daemon knows it however the last one ended.
 *
 * Modes do not bind root, so root's mount points are removed when their mounts end. Making them
 * immutable would also stop `rm -r` of every directory above.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#define SEALED_MODE (S_ISVTX | S_IRUSR | S_IXUSR)

/* Whether ttlfs made this directory as a mount point for this user, and nothing covers it. */
bool seal_is_on(const char *path);

/*
 * Makes a sealed directory writable for a mount, and passes over any other. Sets `*seal` to what
 * seal_restore takes. Returns 0, or -1 after a report.
 */
int seal_lift(const char *path, int *seal);

/* Seals the directory again, though it may be covered by now. Warns if that fails. */
void seal_restore(int seal);

/*
 * Keeps seal_remove off the directory until the returned descriptor is closed: removing it would
 * detach a mount that another mount namespace has on it. Returns -1 if there is no such need.
 */
int seal_lock(const char *path);

/* For root, removes a sealed directory if it is empty and nobody has called seal_lock on it. */
void seal_remove(const char *path);
