/*
 * Making room in a budget. What is dead goes first, then surplus directories, and then the policy's
 * victims.
 */
#include <errno.h>

#include "common/util.h"
#include "store/chores.h"
#include "store/containers/heap.h"
#include "store/containers/ids.h"
#include "store/disk/disk.h"
#include "store/eviction/adopt.h"
#include "store/eviction/budget.h"
#include "store/eviction/eviction.h"
#include "store/eviction/pool.h"
#include "store/expiry/expiry.h"
#include "store/state.h"
#include "store/tree/tree.h"

/* Empty directories are evicted only while the keyless ones take more than a tenth of the size. */
#define DIRECTORY_ALLOWANCE_DIVISOR 10

/*
 * An expired directory may be somebody's working directory, so it is kept until the client forgets
 * it. But one cached miss inside it keeps the kernel from ever doing so, which is why their number
 * is bounded.
 */
#define MOST_ORPHANS 4096

/* How long it takes to put a unit that has been built in its pool. */
#define FINISHING_NS 300

static void evict_or_free(struct store *store, struct node *victim)
{
    /*
     * While a new policy is taking over, the pools still have nodes that it may not evict.
     * Reindexing takes such a node out of its pool, and so spares it.
     */
    pool_reindex(store, victim);
    if (victim->pool != POOL_NONE)
        node_remove_or_free(store, victim, EVICTED);
}

bool evict_orphan(struct store *store, struct budget *budget)
{
    const struct heap *orphans = &budget->pools[POOL_ORPHANS].by_rank;

    if (orphans->count == 0)
        return false;
    evict_or_free(store, heap_node(orphans, 0));
    return true;
}

void evict_surplus_orphans(struct store *store, struct budget *budget)
{
    if (budget->pools[POOL_ORPHANS].by_rank.count > MOST_ORPHANS)
        evict_orphan(store, budget);
}

static bool remove_dead(struct store *store, struct budget *budget)
{
    return evict_orphan(store, budget) || expire_first(store, budget, EXPIRED_LAZY);
}

bool evict_dead(struct store *store, struct budget *budget)
{
    struct budget *guest = budget == budget->mount ? store->budgets.guests : NULL;

    if (remove_dead(store, budget))
        return true;
    while (guest && !remove_dead(store, guest))
        guest = guest->next;
    turn_spend(store, FINISHING_NS);
    return guest || unit_finish_next(store, store->now.boot_ns);
}

/*
 * Evicts an empty directory. A parent that this leaves empty gets its rank, and so goes next: a
 * chain of directories goes as a whole.
 */
static void evict_directory_or_free(struct store *store, struct node *victim)
{
    struct node *parent = node_parent(victim);
    const int64_t rank = victim->rank;
    const uint64_t parent_id = parent->id;

    evict_or_free(store, victim);
    parent = ids_find(&store->ids, parent_id);
    if (parent && parent->pool == POOL_DIRECTORIES)
        pool_rerank(store, parent, rank);
}

static uint64_t excess_of_directories(const struct budget *budget, uint64_t size_bytes)
{
    const bool has_any = budget->pools[POOL_DIRECTORIES].by_rank.count > 0;
    const uint64_t keyless_bytes = has_any ? budget->keyless_bytes : 0;

    return keyless_bytes - MIN(keyless_bytes, size_bytes / DIRECTORY_ALLOWANCE_DIVISOR);
}

uint64_t evict_available_bytes(const struct budget *budget, uint64_t size_bytes)
{
    return budget->pools[POOL_PROBATION].bytes + budget->pools[POOL_KEYS].bytes +
           excess_of_directories(budget, size_bytes);
}

void evict_victim(struct store *store, struct budget *budget, uint64_t size_bytes)
{
    if (excess_of_directories(budget, size_bytes) > 0)
        evict_directory_or_free(store, heap_node(&budget->pools[POOL_DIRECTORIES].by_rank, 0));
    else
        evict_or_free(store, budget->policy->pick(store, budget));

    /*
     * The policy starts afresh before its turnover can overflow. Only a small cache turns over that
     * often, so reranking all its keys at once is quick.
     */
    if (budget->policy_state.turnover > INT64_MAX / 2) {
        policy_restart(store, budget);
        while (policy_adopt_next(store))
            continue;
    }
}

bool evict_live(struct store *store, struct budget *budget, uint64_t size_bytes, uint64_t bytes)
{
    if (budget_usage(budget) + bytes > size_bytes + evict_available_bytes(budget, size_bytes))
        return false;
    evict_victim(store, budget, size_bytes);
    return true;
}

int evict_towards(struct store *store, struct budget *budget, uint64_t size_bytes)
{
    if (budget_usage(budget) <= size_bytes)
        return 0;
    return evict_dead(store, budget) || evict_live(store, budget, size_bytes, 0) ? 1 : -ENOSPC;
}

bool evict_allowed(const struct budget *budget, uint64_t file_bytes)
{
    return (double)file_bytes <= budget->evict_cap * (double)budget_limit(budget);
}

/*
 * Until its nodes are in their groups, a budget could take half a unit, or a key that is about to
 * be another's. The caller starts again afterwards, since its own nodes may have changed groups.
 */
int evict_help_to_change(struct store *store, const struct budget *budget)
{
    int result = 1;

    while (result > 0 && budget_is_changing(store, budget) && !turn_is_over(store))
        result = chores_step(store);
    return result < 0 ? result : -EAGAIN;
}

static int fit_size(struct store *store, struct budget *budget, uint64_t bytes, bool may_evict)
{
    budget = budget_payer(budget);

    /* The mount's limit is read each time, since it gains the room of a budget that has expired. */
    while (budget_usage(budget) + bytes > budget_limit(budget)) {
        if (budget_is_changing(store, budget))
            return evict_help_to_change(store, budget);
        if (turn_is_over(store))
            return -EAGAIN;
        if (!evict_dead(store, budget) &&
            !(may_evict && evict_live(store, budget, budget_limit(budget), bytes))) {
            budget->counters.rejected++;
            return -ENOSPC;
        }
    }
    return 0;
}

int evict_make_mixed_room(struct store *store, struct budget *budget, uint64_t bytes,
                          uint64_t memory_bytes, bool may_evict)
{
    const int error = fit_size(store, budget, bytes, may_evict);

    return error || !store->disk ? error : disk_fit_memory(store, memory_bytes);
}

int evict_make_room(struct store *store, struct budget *budget, uint64_t bytes, bool may_evict)
{
    return evict_make_mixed_room(store, budget, bytes, bytes, may_evict);
}
