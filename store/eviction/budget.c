/*
 * One budget: its beginning and end, its members and its limit.
 *
 *    State      Its limit                 Its usage counts   A directory's budget gets here
 *    in force   set aside from the mount  against that       once its tree has joined it
 *    guest      none                      as the mount's     when it is made, or is retired
 *
 * So moving a node between a guest and the mount needs no room, however long the moves take.
 */
#include "store/eviction/budget.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "common/allocator.h"
#include "common/util.h"
#include "store/eviction/history.h"
#include "store/state.h"

/* A bound on what the heaps and the history of a small budget take beyond its members' shares. */
#define LEAST_INDEX_BYTES 1024

uint32_t budget_cost(void)
{
    return (uint32_t)allocation_cost(sizeof(struct budget)) + LEAST_INDEX_BYTES;
}

void budget_init(struct budget *budget, struct store *store)
{
    *budget = (struct budget){
        .mount = &store->budget,
        .evict_cap = store->settings.evict_cap,
        .policy = store->settings.policy,
        .deadlines = {.ids = &store->ids, .kind = HEAP_OF_DEADLINES},
    };
    for (size_t kind = 0; kind < POOL_KINDS; kind++)
        budget->pools[kind].by_rank = (struct heap){.ids = &store->ids, .kind = HEAP_OF_POOL};
}

void budget_clear(struct budget *budget)
{
    history_clear(&budget->history);
    heap_free(&budget->deadlines);
    for (size_t kind = 0; kind < POOL_KINDS; kind++)
        heap_free(&budget->pools[kind].by_rank);
}

/*
 * Keeps room for every member in every heap, so that reindexing cannot fail. Room that is not used
 * is never touched, and so takes no memory.
 */
static int fit_heaps(struct budget *budget, size_t members)
{
    int error = heap_fit(&budget->deadlines, members);

    for (size_t kind = POOL_NONE + 1; kind < POOL_KINDS && !error; kind++)
        error = heap_fit(&budget->pools[kind].by_rank, members);
    return error;
}

int budget_reserve(struct budget *budget)
{
    return fit_heaps(budget, budget->members + 1);
}

void budget_add_member(struct budget *budget)
{
    budget->members++;
}

void budget_remove_member(struct store *store, struct budget *budget)
{
    (void)fit_heaps(budget, --budget->members); /* Shrinking cannot fail. */
    store->budgets.need_tending |= budget->is_guest && budget->members == 0;
}

static void add_usage(struct budget *budget, uint64_t bytes)
{
    budget->counters.used_bytes += bytes;
    if (budget->is_guest)
        budget->mount->counters.used_bytes += bytes;
}

void budget_charge(struct store *store, struct budget *budget, int64_t bytes)
{
    add_usage(budget, (uint64_t)bytes);
    store->budgets.freed_bytes += bytes < 0 ? (uint64_t)-bytes : 0;
}

void budget_transfer(struct store *store, struct budget *from, struct budget *to, uint64_t bytes)
{
    add_usage(from, -bytes);
    add_usage(to, bytes);
    budget_add_member(to);
    budget_remove_member(store, from);
}

void budget_note_overdraft(struct store *store, struct budget *budget)
{
    budget = budget_payer(budget);
    if (budget_usage(budget) > budget_limit(budget))
        store->budgets.need_tending = budget->is_overdrawn = budget->needs_trimming = true;
}

void budget_set_limit(struct store *store, struct budget *budget, uint64_t limit_bytes)
{
    const uint64_t growth = limit_bytes - budget->counters.size_bytes;

    budget->counters.size_bytes = limit_bytes;
    if (budget == budget->mount) {
        store->settings.size_bytes += growth;
    } else {
        budget->mount->counters.size_bytes -= growth;
        store->budgets.reserved_bytes += growth;
    }
    /* What a listener has saved must fit the limits too, so it has to look again. */
    note_change(store, ids_tenant(&store->ids, MAX(budget->directory_slot, STORE_ROOT_ID)),
                CHANGE_METADATA);
}

struct budget *budget_attach(struct store *store, struct node *directory)
{
    struct group *group = group_of(directory);

    if (group->budget)
        return group->budget;
    struct budget *budget = malloc(sizeof *budget);
    if (!budget || expiry_fit_budgets(&store->expiry, store->budgets.count + 1) != 0) {
        free(budget);
        return NULL;
    }
    budget_init(budget, store);
    budget->directory_slot = ids_slot(directory->id);
    budget->is_guest = true;
    budget->policy = group->policy ? group->policy : budget->policy;
    /* The keys that join it can keep their ranks only if it carries on where the mount is. */
    if (budget->policy->rank == store->budget.policy->rank)
        budget->policy_state = store->budget.policy_state;

    DL_APPEND(store->budgets.guests, budget);
    store->budgets.count++;
    group->budget = budget;
    node_charge(store, directory, budget_cost());
    return budget;
}

void budget_enforce(struct store *store, struct budget *budget)
{
    const uint64_t used_bytes = budget->counters.used_bytes;

    add_usage(budget, -used_bytes);
    budget->is_guest = false;
    add_usage(budget, used_bytes);
    budget_set_limit(store, budget, MIN(used_bytes, budget_limit(budget->mount)));
    DL_DELETE(store->budgets.guests, budget);
    DL_APPEND(store->budgets.in_force, budget);
}

void budget_retire(struct store *store, const struct node *directory)
{
    struct budget *budget = group_of(directory)->budget;

    if (!budget || !budget->size_bytes)
        return;
    budget->size_bytes = 0;
    store->budgets.need_tending = true;
    if (budget->is_guest)
        return;

    const uint64_t used_bytes = budget->counters.used_bytes;
    budget_set_limit(store, budget, 0);
    add_usage(budget, -used_bytes);
    budget->is_guest = true;
    add_usage(budget, used_bytes);
    budget_note_overdraft(store, budget);
    DL_DELETE(store->budgets.in_force, budget);
    DL_APPEND(store->budgets.guests, budget);
}

void budget_detach_and_free(struct store *store, struct budget *budget)
{
    struct node *directory = ids_tenant(&store->ids, budget->directory_slot);

    budget_add_counters(&store->budget.counters, &budget->counters);
    DL_DELETE(store->budgets.guests, budget);
    store->budgets.count--;
    budget_clear(budget);
    free(budget);

    store_hold(store, directory);
    group_of(directory)->budget = NULL;
    node_charge(store, directory, -(int64_t)budget_cost());
    store_unhold(store, directory);
}

void budget_add_counters(struct counters *sum, const struct counters *counters)
{
#define X(name, kind, meaning) sum->name += counters->name;
    STORE_COUNTERS(X)
#undef X
}

int budget_shrink(struct store *store, struct budget *budget, uint64_t size_bytes)
{
    const int result = evict_towards(store, budget, size_bytes);

    /* The limit follows the usage down, so that writers cannot fill what has just been freed. */
    if (result >= 0)
        budget_set_limit(store, budget,
                         MAX(MIN(budget_usage(budget), budget_limit(budget)), size_bytes));
    return result;
}
