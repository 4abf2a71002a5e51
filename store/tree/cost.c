/*
 * What a node costs against the size limit: the allocator's size class for each of its parts, and
 * the blocks of a value that is in a file. What is in memory stands for its rows in the index too.
 */
#include <assert.h>

#include "common/allocator.h"
#include "store/disk/disk.h"
#include "store/eviction/eviction.h"
#include "store/state.h"
#include "store/tree/inner.h"
#include "store/tree/names.h"
#include "store/tree/tree.h"
#include "store/value/value.h"

uint32_t node_base_cost(mode_t mode)
{
    /*
     * A node pays in advance for its id's slot, two heap items and the policy's history, so that
     * neither a new TTL nor a new policy needs room.
     */
    uint64_t cost = allocation_cost(sizeof(struct node)) + sizeof(uint64_t) +
                    2 * sizeof(struct heap_item) + POLICY_BYTES_PER_KEY;
    if (S_ISDIR(mode))
        cost += allocation_cost(sizeof(struct directory));
    return (uint32_t)cost;
}

uint64_t node_cost(const struct node *node)
{
    if (node->fixture)
        return 0;
    uint64_t cost = node_base_cost(node->mode);
    if (node->has_extras)
        cost += extras_base_cost() + node->extras->cost;
    else if (node->name)
        cost += names_cost(node->name->hh.keylen);
    if (group_of(node))
        cost += group_cost() + (group_of(node)->budget ? budget_cost() : 0);
    return cost + (node_has_value(node) ? value_cost(&node->value) : 0);
}

void node_charge(struct store *store, const struct node *node, int64_t bytes)
{
    assert(node->pool == POOL_NONE);
    if (node->fixture)
        return;
    budget_charge(store, budget_of(store, node), bytes);
    unit_charge(store, node, bytes);
    store->charged_bytes += (uint64_t)bytes;
}

void node_recharge(struct store *store, const struct node *node, uint64_t old_cost)
{
    node_charge(store, node, (int64_t)(node_cost(node) - old_cost));
}

uint64_t store_memory_bytes(const struct store *store)
{
    if (!store->disk)
        return store->charged_bytes;
    const struct backings *backings = disk_backings(store);
    return store->charged_bytes - backings->block_bytes + backings->memory_bytes;
}

uint64_t store_freed_memory(const struct store *store)
{
    return store_freed_bytes(store) - (store->disk ? disk_backings(store)->freed_bytes : 0);
}
