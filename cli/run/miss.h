/*
 * Running the program when no stored result will do. Nothing that goes wrong with the cache makes
 * the program fail. Both functions return the status to exit with.
 */
#pragma once

#include "cli/home/home.h"
#include "cli/run/entry.h"
#include "cli/run/request.h"

/* Why the program is run, which decides whether it still needs to be once the lock is ours. */
enum run_motive {
    FOR_A_MISS,    /* unless another caller has stored it meanwhile */
    FOR_STALENESS, /* in the background, unless another caller is at it or has been */
    FOR_WARMING,   /* in the background, unless another caller is at it */
    BY_FORCE,
};

/*
 * Runs the program and stores its result. `home` is as far open as a lookup left it, and `entry` is
 * only scratch space.
 */
int run_and_store(const struct request *request, struct home *home, struct entry *entry,
                  enum run_motive motive);

/* Runs the program on the caller's own descriptors, and stores nothing. It may not return. */
int run_uncached(const struct request *request);
