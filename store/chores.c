/* The work that the store puts off, so that no call has to do much of it. */
#include "store/chores.h"

#include "common/util.h"
#include "store/state.h"

/* How long a step takes that frees nothing, which would count for itself. */
#define CHORE_NS 300

/*
 * Units that have been built are finished together, this often, or the client would be woken for
 * each of thousands. An eviction does not wait for that.
 */
#define FINISHING_PERIOD (25 * MILLISECOND)

int chores_step(struct store *store)
{
    const int result = groups_update_next(store);

    if (result != 0)
        return result;
    turn_spend(store, CHORE_NS);
    return budget_resize_next(store);
}

int64_t store_next_chore(const struct store *store)
{
    if (groups_are_stale(store) || budgets_need_tending(store) || expire_has_evicted_remains(store))
        return 0;

    const int64_t built_ns = unit_next_built(store);
    return built_ns == NEVER ? NEVER : roundup(built_ns, FINISHING_PERIOD);
}

bool store_do_chore(struct store *store)
{
    /* A step that ran out of memory counts as one, so that it is tried again. */
    return chores_step(store) != 0 || unit_finish_next(store, store->now.boot_ns) ||
           policy_adopt_next(store) || budgets_tend_next(store) ||
           (expire_has_evicted_remains(store) && store_expire_next(store));
}
