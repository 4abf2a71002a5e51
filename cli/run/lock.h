/*
 * The lock that lets only one of many callers run the program for an entry. The process that has it
 * is the runner. A process has one such lock at most.
 */
#pragma once

#include <stdbool.h>

#include "cli/home/home.h"
#include "cli/run/request.h"

/* What to do if a runner has the lock, and is making progress. */
enum lock_manner {
    LOCK_WAIT,
    LOCK_GIVE_UP,
    LOCK_SEIZE,
};

/*
 * Takes the lock of the request's entry, in a home that stays open until the release. Returns 0 or
 * a negative errno: -EAGAIN if it gave up, and -EDEADLK if the runner may be waiting for our
 * output.
 */
int lock_take(const struct home *home, const struct request *request, enum lock_manner manner);

/* Does nothing if this process has no lock. */
void lock_release(void);

/*
 * The runner calls this several times a second, or it loses the lock to the next caller. So one
 * that is stopped holds nobody up, and nor does one whose reader has stalled. That reader may be a
 * pager, or be waiting for this very lock, as in `ttlfs run -- list | while read; do ttlfs run --
 * list`.
 */
void lock_show_progress(void);

/* Whether another process has taken the lock away, so that a later run may have been stored. */
bool lock_is_lost(void);

/*
 * Notes in the environment that the entry is locked, so that a program which calls itself through
 * ttlfs does not wait for itself. Returns 0 or a negative errno.
 */
int lock_tell_descendants(const char *name);
bool lock_is_taken_by_ancestor(const char *name);
