/*
 * Pinning locks and counters. One that is evicted looks like one that has expired, so a second
 * holder would get the lock, or the count would start again.
 */
#pragma once

#include "cli/keys/key.h"

/*
 * Pins the open key, but only if it has a deadline, so that no pin keeps memory for good. A key
 * that has a user.pin, even of 0, keeps it. A failure only warns, since the key is published by
 * now.
 *
 * Call this after the rename, because a deadline is inherited only in the key's directory. The key
 * cannot be evicted in between, because it is open.
 */
void key_pin_if_expiring(const struct key *key, int file);
