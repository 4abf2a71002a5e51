/* What the pools offer the policies, and the rest of eviction/. */
#pragma once

#include "store/eviction/eviction.h"

/* How many keys the policy may take, and one of those. Index 0 has the lowest rank. */
size_t pool_candidates(const struct budget *budget);
struct node *pool_candidate(const struct budget *budget, size_t index);

/* The room that removing a node frees, which for a unit includes its members'. */
uint64_t pool_cost(const struct store *store, const struct node *node);

/* Gives a new rank to a node that is in a pool. */
void pool_rerank(struct store *store, struct node *key, int64_t rank);
