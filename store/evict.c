/* The size limit: which nodes may go, and making room out of them. */
#include <errno.h>

#include "store/internal.h"

/* Empty directories are evicted only while the keyless ones take more than this part of the size.
 */
#define DIRECTORY_ALLOWANCE_DIVISOR 10

/*
 * A directory that has expired may be somebody's working directory, so it is kept until the client
 * forgets it. But one cached miss inside it keeps the kernel from ever doing that.
 */
#define MOST_ORPHANS 4096

static enum pool_kind pool_for(const struct store *store, const struct node *node)
{
    const enum policy_scope scope = store->settings.policy->scope;
    const bool is_directory = S_ISDIR(node->mode);

    /* FIFOs and their kin are in no pool: the client does not tell us when one is open. */
    if (node->opens || node->holds || node->fixture || !(is_directory || node_has_value(node)) ||
        (is_directory && node->directory->entries))
        return POOL_NONE;
    if (!node_links(node))
        return node->references && !node->died ? POOL_ORPHANS : POOL_NONE;
    if (scope == NO_KEYS || node->pinned || node->staged)
        return POOL_NONE;
    if (is_directory)
        return node->directory->keyless_bytes ? POOL_DIRECTORIES : POOL_NONE;
    if (scope == KEYS_WITH_DEADLINE && lifetime_due(node) == NEVER)
        return POOL_NONE;
    return node->rank < 0 ? POOL_PROBATION : POOL_KEYS;
}

static void leave_pool(struct store *store, struct node *node)
{
    struct pool *pool = &store->pools[node->pool];

    if (node->pool == POOL_NONE)
        return;
    heap_remove(&pool->by_rank, node);
    pool->bytes -= node_cost(node) + node_surcharge(store);
    node->pool = POOL_NONE;
}

void evict_refile(struct store *store, struct node *node)
{
    if (S_ISDIR(node->mode))
        keyless_update(store, node);

    const enum pool_kind kind = pool_for(store, node);
    if (kind == node->pool)
        return;

    leave_pool(store, node);
    if (kind == POOL_NONE)
        return;
    if (kind == POOL_KEYS)
        evict_note(store, node, KEY_POOLED);
    node->pool = kind & 7U;
    heap_set(&store->pools[kind].by_rank, node, node->rank);
    store->pools[kind].bytes += node_cost(node) + node_surcharge(store);
}

void evict_note(struct store *store, struct node *node, enum key_event event)
{
    assert(node->pool == POOL_NONE);
    if (node_has_value(node) && node_links(node))
        node->rank = store->settings.policy->rank(store, node, event);
}

void evict_rerank(struct store *store, struct node *key, int64_t rank)
{
    leave_pool(store, key);
    key->rank = rank;
    note_change(store, key, CHANGE_USE);
    evict_refile(store, key);
}

size_t evict_candidates(const struct store *store)
{
    return store->pools[POOL_PROBATION].by_rank.count + store->pools[POOL_KEYS].by_rank.count;
}

struct node *evict_candidate(const struct store *store, size_t index)
{
    const struct heap *probation = &store->pools[POOL_PROBATION].by_rank;

    return index < probation->count
               ? heap_node(probation, index)
               : heap_node(&store->pools[POOL_KEYS].by_rank, index - probation->count);
}

static void evict(struct store *store, struct node *victim)
{
    /* While a new policy is taking over, the pools still have nodes that it may not touch. */
    evict_refile(store, victim);
    if (victim->pool != POOL_NONE)
        node_remove(store, victim, EVICTED);
}

void evict_surplus_orphans(struct store *store)
{
    const struct heap *orphans = &store->pools[POOL_ORPHANS].by_rank;

    if (orphans->count > MOST_ORPHANS)
        evict(store, heap_node(orphans, 0));
}

bool evict_dead(struct store *store)
{
    const struct heap *orphans = &store->pools[POOL_ORPHANS].by_rank;

    if (orphans->count == 0)
        return expire_first(store, EXPIRED_LAZY);
    evict(store, heap_node(orphans, 0));
    return true;
}

/* A parent that is left empty takes its place in line, so that a chain goes as a whole. */
static void evict_directory(struct store *store, struct node *victim)
{
    struct node *parent = node_parent(victim);
    const int64_t rank = victim->rank;
    const uint64_t parent_id = parent->id;

    evict(store, victim);
    parent = ids_find(&store->ids, parent_id);
    if (parent && parent->pool == POOL_DIRECTORIES)
        evict_rerank(store, parent, rank);
}

bool evict_live(struct store *store, uint64_t size_bytes, uint64_t bytes)
{
    const struct heap *directories = &store->pools[POOL_DIRECTORIES].by_rank;
    const uint64_t key_bytes = store->pools[POOL_PROBATION].bytes + store->pools[POOL_KEYS].bytes;
    const uint64_t keyless_bytes = directories->count > 0 ? store->keyless_bytes : 0;
    const uint64_t excess_bytes =
        keyless_bytes - MIN(keyless_bytes, size_bytes / DIRECTORY_ALLOWANCE_DIVISOR);

    if (store->counters.used_bytes - key_bytes - excess_bytes + bytes > size_bytes)
        return false;
    if (excess_bytes > 0)
        evict_directory(store, heap_node(directories, 0));
    else
        evict(store, store->settings.policy->pick(store));

    /* Only a small cache turns over a billion times, so starting afresh takes no time. */
    if (store->policy_state.turnover > INT64_MAX / 2) {
        configure_restart_policy(store);
        while (store_adopt_next(store))
            continue;
    }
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
        if (turn_is_over(store))
            return -EAGAIN;
        if (!evict_dead(store) && !(may_evict && evict_live(store, size_bytes, bytes))) {
            store->counters.rejected++;
            return -ENOSPC;
        }
    }
    return 0;
}
