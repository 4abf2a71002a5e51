/* What a call can do while it waits for groups to change. store.h has the client's side. */
#pragma once

#include "store/store.h"

/*
 * Updates one stale node, or else takes a step in resizing a budget. Returns 1 if it did, 0 if
 * there was nothing to do, or -ENOMEM.
 */
int chores_step(struct store *store);
