/*
 * Which home a call of `ttlfs run` uses. If DIR is on a mount, it is always the one there. If not,
 * --plain keeps it in DIR. Otherwise a miss mounts DIR, and only if that fails does it use DIR's
 * folder in memory. Each function takes a home that has been initialized, for the caller to close.
 */
#pragma once

#include "cli/home/home.h"
#include "cli/run/request.h"

/*
 * Opens the request's entry, and makes and mounts nothing. Returns the descriptor or -1. Either way
 * the home has a back end if there is one to take note of the call.
 */
int choice_open_entry(struct home *home, const struct request *request);

/* Opens the home as far as it exists. Returns 0 or a negative errno. */
int choice_find(struct home *home, const struct request *request);

/* Opens the home for writing, and makes what that needs. Returns 0, or -1 after a report. */
int choice_make(struct home *home, const struct request *request);
