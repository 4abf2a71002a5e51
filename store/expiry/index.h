/* What the heaps of deadlines offer the rest of expiry/. */
#pragma once

#include "store/expiry/expiry.h"

/* When the remains of a tree are due: at once, and those of an evicted unit before all others. */
#define EXPIRED_REMAINS_DUE 0
#define EVICTED_REMAINS_DUE INT64_MIN

/* Keeps a dead node that is held from coming up for removal, until it is next reindexed. */
void expiry_postpone(struct store *store, struct node *node);

/* The directory's budget that has the first deadline, or null if none has any. */
struct budget *expiry_soonest_budget(const struct store *store);
