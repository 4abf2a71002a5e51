/*
 * Acting on a key under its lock. The key's directory can be evicted or expire at any moment, so an
 * action that finds it gone is tried again in whatever directory the path leads to then.
 */
#pragma once

#include <stdbool.h>

#include "cli/keys/key.h"
#include "cli/keys/lock.h"

/* An action returns this, having changed and reported nothing, to be tried again. */
#define CHANGE_AGAIN (-1)

struct change {
    enum lock_purpose purpose;
    bool makes_directory; /* Otherwise a missing directory gives STATUS_UNMET. */
    int (*action)(struct key *key, void *context); /* returns an exit status, or CHANGE_AGAIN */
    void *context;
};

/* Locks the key, calls the action, and unlocks it. Returns the status to exit with. */
int key_change(struct key *key, const struct change *change);
