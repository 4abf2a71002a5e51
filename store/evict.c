/* The size limit: which nodes may go, and making room out of them. */
#include <assert.h>
#include <errno.h>

#include "store/internal.h"

/* Empty directories are evicted only while they take more than this part of the size. */
#define DIRECTORY_ALLOWANCE_DIVISOR 10

static enum pool_kind pool_for(const struct store *store, const struct node *node)
{
    const enum policy_scope scope = store->settings.policy->scope;

    if (node->opens || node->holds || node->fixture)
        return POOL_NONE;
    /* The client does not tell us of an open FIFO or a working directory, so those stay. */
    if (!node->links)
        return node_has_value(node) && node->references && !node->died ? POOL_ORPHANS : POOL_NONE;
    if (scope == NO_KEYS)
        return POOL_NONE;
    if (S_ISDIR(node->mode)) {
        const bool is_bare = !node->directory->entries && node->directory->ttl_ns == 0;
        return is_bare && node->id != STORE_ROOT_ID ? POOL_DIRECTORIES : POOL_NONE;
    }
    if (!node_has_value(node))
        return POOL_NONE;
    return scope == ALL_KEYS || store_deadline(store, node) != NEVER ? POOL_KEYS : POOL_NONE;
}

void evict_refile(struct store *store, struct node *node)
{
    const enum pool_kind kind = pool_for(store, node);
    if (kind == node->pool)
        return;

    if (node->pool != POOL_NONE) {
        struct pool *pool = &store->pools[node->pool];
        heap_remove(&pool->by_rank, &node->pool_place);
        pool->bytes -= node_cost(node);
    }
    node->pool = (uint8_t)kind;
    if (kind != POOL_NONE) {
        struct pool *pool = &store->pools[kind];
        heap_set(&pool->by_rank, &node->pool_place, node->rank);
        pool->bytes += node_cost(node);
    }
}

void evict_note(struct store *store, struct node *node, enum key_event event)
{
    const struct policy *policy = store->settings.policy;

    assert(node->pool == POOL_NONE);
    if (policy->rank)
        node->rank = policy->rank(&store->policy_state, node, event);
}

static bool evict_from(struct store *store, enum pool_kind kind, size_t index)
{
    const struct heap *heap = &store->pools[kind].by_rank;
    if (index >= heap->count)
        return false;
    node_remove(store, CONTAINER_OF(heap->items[index].place, struct node, pool_place), EVICTED);
    return true;
}

static uint64_t directory_excess(const struct store *store)
{
    const uint64_t allowance = store->settings.size_bytes / DIRECTORY_ALLOWANCE_DIVISOR;
    const uint64_t bytes = store->pools[POOL_DIRECTORIES].bytes;
    return bytes - MIN(bytes, allowance);
}

static void evict_one(struct store *store)
{
    if (directory_excess(store) > 0) {
        evict_from(store, POOL_DIRECTORIES, 0);
        return;
    }
    const size_t candidates = store->pools[POOL_KEYS].by_rank.count;
    policy_note_eviction(&store->policy_state, candidates);
    evict_from(store, POOL_KEYS,
               store->settings.policy->rank ? 0 : random_below(store, candidates));
}

bool evict_allowed(const struct store *store, uint64_t file_bytes)
{
    return (double)file_bytes <= store->settings.evict_cap * (double)store->settings.size_bytes;
}

static uint64_t shortfall(const struct store *store, uint64_t bytes)
{
    const uint64_t wanted = store->counters.used_bytes + bytes;
    return wanted - MIN(wanted, store->settings.size_bytes);
}

int evict_make_room(struct store *store, uint64_t bytes, bool may_evict)
{
    while (shortfall(store, bytes) > 0 &&
           (evict_from(store, POOL_ORPHANS, 0) || expire_first(store, EXPIRED_LAZY)))
        continue;

    const uint64_t evictable = store->pools[POOL_KEYS].bytes + directory_excess(store);
    if (shortfall(store, bytes) > (may_evict ? evictable : 0)) {
        store->counters.rejected++;
        return -ENOSPC;
    }
    while (shortfall(store, bytes) > 0)
        evict_one(store);
    return 0;
}
