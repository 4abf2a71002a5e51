/* Keeping each node that may be removed in a heap by rank, so that picking a victim never scans. */
#include "store/eviction/pool.h"

#include "store/containers/heap.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/state.h"
#include "store/tree/tree.h"

/* Whether something that depends on a directory keeps it out of every pool. */
static bool is_needed(const struct node *directory)
{
    if (node_is_unit(directory) && node_links(directory))
        return !unit_is_evictable(directory);
    return directory->directory->dentries || group_has_members(directory);
}

static enum pool_kind pool_for(const struct store *store, const struct budget *budget,
                               const struct node *node)
{
    const enum policy_scope scope = budget->policy->scope;
    const bool is_directory = S_ISDIR(node->mode);

    /*
     * FIFOs, sockets and devices are in no pool, since the client cannot tell us when one is open.
     */
    if (node->opens || node->holds || node->fixture || !(is_directory || node_has_value(node)) ||
        (is_directory && is_needed(node)))
        return POOL_NONE;
    if (!node_links(node))
        return node->references && !node->died ? POOL_ORPHANS : POOL_NONE;
    if (scope == NO_KEYS || node->pinned || node->staged)
        return POOL_NONE;
    if (is_directory && !node_is_unit(node))
        return node->directory->keyless_bytes ? POOL_DIRECTORIES : POOL_NONE;
    if (!is_directory && unit_of(store, node))
        return POOL_NONE;
    if (scope == KEYS_WITH_DEADLINE && lifetime_due(node) == NEVER)
        return POOL_NONE;
    return node->rank < 0 ? POOL_PROBATION : POOL_KEYS;
}

uint64_t pool_cost(const struct store *store, const struct node *node)
{
    return node_cost(node) + store->surcharge_bytes +
           (node_is_unit(node) ? group_of(node)->unit.bytes : 0);
}

static void leave_pool(struct store *store, struct node *node)
{
    if (node->pool == POOL_NONE)
        return;
    struct pool *pool = &budget_of(store, node)->pools[node->pool];

    heap_remove(&pool->by_rank, node);
    pool->bytes -= pool_cost(store, node);
    node->pool = POOL_NONE;
}

void pool_reindex(struct store *store, struct node *node)
{
    if (S_ISDIR(node->mode))
        keyless_update(store, node);
    unit_recount(store, node);

    struct budget *budget = budget_of(store, node);
    const enum pool_kind kind = pool_for(store, budget, node);
    if (kind == node->pool)
        return;

    leave_pool(store, node);
    if (kind == POOL_NONE)
        return;
    if (kind == POOL_KEYS)
        policy_notify(store, node, KEY_POOLED);
    store->budgets.need_tending |= kind == POOL_ORPHANS && budget->is_guest;
    node->pool = kind & 7U;
    heap_set(&budget->pools[kind].by_rank, node, node->rank);
    budget->pools[kind].bytes += pool_cost(store, node);
}

void pool_rerank(struct store *store, struct node *key, int64_t rank)
{
    leave_pool(store, key);
    key->rank = rank;
    note_change(store, key, CHANGE_USE);
    pool_reindex(store, key);
}

size_t pool_candidates(const struct budget *budget)
{
    return budget->pools[POOL_PROBATION].by_rank.count + budget->pools[POOL_KEYS].by_rank.count;
}

struct node *pool_candidate(const struct budget *budget, size_t index)
{
    const struct heap *probation = &budget->pools[POOL_PROBATION].by_rank;

    return index < probation->count
               ? heap_node(probation, index)
               : heap_node(&budget->pools[POOL_KEYS].by_rank, index - probation->count);
}

void pool_note_empty(const struct store *store, struct node *directory)
{
    if (!node_is_unit(directory))
        directory->rank = store->now.boot_ns;
}

void pool_abandon(struct node *node)
{
    node->pool = POOL_NONE;
}
