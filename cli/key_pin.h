/*
 * Pinning locks and counters. One that is evicted looks like one that has expired, so a second
 * holder would get the lock, or the count would start again.
 */
#pragma once

#include "cli/place.h"

/*
 * Pins the open key if it has a deadline of any kind, so that no pin holds memory for good. A key
 * that has a user.pin, even of 0, keeps it. The key is in place by now, so a failure only warns.
 */
void key_pin_if_expiring(const struct key *key, int file);
