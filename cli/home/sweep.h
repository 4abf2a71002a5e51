/*
 * Removing what a plain home should no longer have. A sweep looks at every entry, so it is rare
 * enough that its cost for each call does not grow with their number, and that of a large home runs
 * in the background. One that fails is left for a later call to repeat.
 */
#pragma once

#include "cli/home/home.h"
#include "cli/home/usage.h"

/* Removes the files of runs that were killed. */
void sweep_staging(const struct home *home);

/* Removes the dead entries, if there may be some and the last sweep was long enough ago. */
void sweep_if_due(const struct home *home);

/* Removes the dead entries, and then the least recently used until the rest are well within the
 * size. */
void sweep_to_size(const struct home *home, const struct usage *usage);
