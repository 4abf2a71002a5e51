/* The size limit: which nodes may go, and making room out of them. */
#include <assert.h>
#include <errno.h>

#include "store/internal.h"

/* Empty directories are evicted only while they take more than this part of the size. */
#define DIRECTORY_ALLOWANCE_DIVISOR 10

static bool is_bare(const struct node *node)
{
    const struct defaults *defaults = &node->directory->defaults;
    return !defaults->ttl_ns && !defaults->idle_ns && !defaults->pin &&
           node->lifetime.deadline_ns == NEVER && node->id != STORE_ROOT_ID;
}

static enum pool_kind pool_for(const struct store *store, const struct node *node)
{
    const enum policy_scope scope = store->settings.policy->scope;
    const bool is_directory = S_ISDIR(node->mode);

    /* FIFOs and their kin are in no pool: the client does not tell us when one is open. */
    if (node->opens || node->holds || node->fixture || !(is_directory || node_has_value(node)) ||
        (is_directory && node->directory->entries))
        return POOL_NONE;
    if (!node->links)
        return node->references && !node->died ? POOL_ORPHANS : POOL_NONE;
    if (scope == NO_KEYS || node->pinned || node->staged)
        return POOL_NONE;
    if (is_directory)
        return is_bare(node) ? POOL_DIRECTORIES : POOL_NONE;
    return scope == ALL_KEYS || lifetime_due(node) != NEVER ? POOL_KEYS : POOL_NONE;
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
    node->pool = POOL_NONE;
    if (kind == POOL_KEYS)
        evict_note(store, node, KEY_POOLED);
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
        node->rank = policy->rank(&store->policy_state, node, event, store->now.wall_ns);
}

static void evict_from(struct store *store, enum pool_kind kind, size_t index)
{
    const struct heap_item *item = &store->pools[kind].by_rank.items[index];
    struct node *victim = CONTAINER_OF(item->place, struct node, pool_place);

    /* While a new policy is taking over, the pools still have nodes that it may not touch. */
    evict_refile(store, victim);
    if (victim->pool == kind)
        node_remove(store, victim, EVICTED);
}

bool evict_dead(struct store *store)
{
    if (store->pools[POOL_ORPHANS].by_rank.count == 0)
        return expire_first(store, EXPIRED_LAZY);
    evict_from(store, POOL_ORPHANS, 0);
    return true;
}

bool evict_live(struct store *store, uint64_t size_bytes, uint64_t bytes)
{
    const struct pool *keys = &store->pools[POOL_KEYS];
    const uint64_t directory_bytes = store->pools[POOL_DIRECTORIES].bytes;
    const uint64_t excess_bytes =
        directory_bytes - MIN(directory_bytes, size_bytes / DIRECTORY_ALLOWANCE_DIVISOR);

    if (store->counters.used_bytes - keys->bytes - excess_bytes + bytes > size_bytes)
        return false;
    if (excess_bytes > 0) {
        evict_from(store, POOL_DIRECTORIES, 0);
        return true;
    }
    policy_note_eviction(&store->policy_state, keys->by_rank.count);
    evict_from(store, POOL_KEYS,
               store->settings.policy->rank ? 0 : random_below(store, keys->by_rank.count));
    return true;
}

bool evict_allowed(const struct store *store, uint64_t file_bytes)
{
    return (double)file_bytes <= store->settings.evict_cap * (double)store->settings.size_bytes;
}

int evict_make_room(struct store *store, uint64_t bytes, bool may_evict)
{
    const uint64_t size_bytes = store->settings.size_bytes;

    while (store->counters.used_bytes + bytes > size_bytes) {
        if (!evict_dead(store) && !(may_evict && evict_live(store, size_bytes, bytes))) {
            store->counters.rejected++;
            return -ENOSPC;
        }
    }
    return 0;
}
