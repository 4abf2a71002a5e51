/*
 * The lock that lets only one of many callers run the program for an entry. A process has one such
 * lock at most.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "cli/mount/location.h"
#include "cli/run/request.h"

/*
 * Takes the lock of the request's entry. Returns 0 or a negative errno: -EWOULDBLOCK if it is taken
 * and `may_wait` is false, and -EDEADLK if its owner may be waiting for our output.
 */
int lock_take(const struct location *location, const struct request *request, bool may_wait);
void lock_release(void);

/*
 * Like write_all, but gives the lock up if the reader stalls. The reader may be a pager, or be
 * waiting for this very lock, as in `ttlfs run -- list | while read ...; do ttlfs run -- list`.
 */
int lock_write_or_yield(int stream, const char *data, size_t length);
bool lock_was_yielded(void);

/*
 * Notes in the environment that the entry is locked, so that a program which calls itself through
 * ttlfs does not wait for itself. Returns 0 or a negative errno.
 */
int lock_tell_descendants(const char *name);
bool lock_is_taken_by_ancestor(const char *name);
