/* A budget's beginning and end, its settings, and what it reports. */
#include <errno.h>

#include "common/util.h"
#include "store/containers/heap.h"
#include "store/containers/ids.h"
#include "store/eviction/adopt.h"
#include "store/eviction/eviction.h"
#include "store/eviction/history.h"
#include "store/state.h"

void budget_init(struct budget *budget, const struct ids *ids,
                 const struct store_settings *settings)
{
    *budget = (struct budget){
        .counters.size_bytes = settings->size_bytes,
        .evict_cap = settings->evict_cap,
        .policy = settings->policy,
    };
    for (size_t kind = 0; kind < POOL_KINDS; kind++)
        budget->pools[kind].by_rank = (struct heap){.ids = ids, .kind = HEAP_OF_POOL};
}

void budget_free(struct budget *budget)
{
    history_clear(&budget->history);
    for (size_t kind = 0; kind < POOL_KINDS; kind++)
        heap_free(&budget->pools[kind].by_rank);
}

int budget_fit(struct budget *budget, size_t nodes)
{
    int error = 0;

    for (size_t kind = POOL_NONE + 1; kind < POOL_KINDS && !error; kind++)
        error = heap_fit(&budget->pools[kind].by_rank, nodes);
    return error;
}

void budget_configure(struct store *store, struct budget *budget,
                      const struct store_settings *settings)
{
    const struct policy *old = budget->policy;

    budget->counters.size_bytes = MAX(settings->size_bytes, budget_limit(budget));
    budget->evict_cap = settings->evict_cap;
    budget->policy = settings->policy;
    if (budget->policy->rank != old->rank)
        policy_restart(store, budget);
    else if (budget->policy != old) /* The ranks still serve, but other keys may be evictable. */
        budget->unadopted_slots = ids_last_slot(&store->ids);
}

int budget_shrink(struct store *store, struct budget *budget, uint64_t size_bytes)
{
    if (budget_usage(budget) <= size_bytes) {
        budget->counters.size_bytes = size_bytes;
        return 0;
    }
    if (evict_dead(store, budget))
        return 1;
    if (!evict_live(store, budget, size_bytes, 0))
        return -ENOSPC;

    /* The limit follows the usage down, so that writers cannot fill what has just been freed. */
    budget->counters.size_bytes = MAX(budget_usage(budget), size_bytes);
    return 1;
}

const struct counters *store_counters(const struct store *store)
{
    return &store->budget.counters;
}

struct counters store_report(const struct store *store)
{
    struct counters counters = store->budget.counters;

    counters.used_bytes -= store->budget.pools[POOL_ORPHANS].bytes;
    return counters;
}

uint64_t store_freed_bytes(const struct store *store)
{
    return store->budget.freed_bytes;
}
