/* Evicting for a limit that is the whole store's, and so belongs to no one budget. */
#include <errno.h>

#include "store/eviction/budget.h"
#include "store/eviction/eviction.h"
#include "store/state.h"

bool evict_dead_anywhere(struct store *store)
{
    struct budget *budget = &store->budget;

    while (budget && (budget->is_guest || !evict_dead(store, budget)))
        budget = budget_after(store, budget);
    return budget != NULL;
}

int evict_live_anywhere(struct store *store, enum scarcity scarcity, uint64_t limit_bytes)
{
    struct budget *largest = NULL;
    uint64_t most = 0;

    for (struct budget *budget = &store->budget; budget; budget = budget_after(store, budget)) {
        /* A budget of a few huge files takes little memory, so for that it is the nodes that count.
         */
        const uint64_t amount =
            scarcity == SHORT_OF_MEMORY ? budget->members : budget->counters.used_bytes;

        if (budget_is_changing(store, budget_payer(budget)))
            return evict_help_to_change(store, budget_payer(budget));
        if (amount > most && evict_available_bytes(budget, limit_bytes) > 0) {
            largest = budget;
            most = amount;
        }
    }
    if (!largest)
        return -ENOSPC;
    evict_victim(store, largest, limit_bytes);
    return 0;
}
