/* All the budgets together: the settings that they share, their upkeep, and what they report. */
#include <errno.h>
#include <stdlib.h>

#include "common/util.h"
#include "store/chores.h"
#include "store/eviction/adopt.h"
#include "store/eviction/budget.h"
#include "store/state.h"

struct budget *budget_after(const struct store *store, const struct budget *budget)
{
    const struct budgets *budgets = &store->budgets;
    struct budget *next = budget == budget->mount ? budgets->in_force : budget->next;

    return next || budget->is_guest ? next : budgets->guests;
}

void budgets_init(struct store *store)
{
    budget_init(&store->budget, store);
    store->budget.counters.size_bytes = store->settings.size_bytes;
}

static void free_list(struct budget *budget)
{
    for (struct budget *next; budget; budget = next) {
        next = budget->next;
        budget_clear(budget);
        free(budget);
    }
}

void budgets_free(struct store *store)
{
    free_list(store->budgets.in_force);
    free_list(store->budgets.guests);
    budget_clear(&store->budget);
}

void budget_configure(struct store *store, struct budget *budget)
{
    const struct policy *old = budget->policy;
    const struct node *directory = ids_tenant(&store->ids, budget->directory_slot);
    const struct policy *own = directory ? group_of(directory)->policy : NULL;

    budget->evict_cap = store->settings.evict_cap;
    budget->policy = own ? own : store->settings.policy;
    if (budget->policy->rank != old->rank)
        policy_restart(store, budget);
    else if (budget->policy != old) /* The ranks still serve, but other keys may be evictable. */
        store->budgets.unadopted_slots = ids_last_slot(&store->ids);
    if (directory && budget->policy != old)
        note_change(store, directory, CHANGE_METADATA);
}

void store_configure(struct store *store, const struct store_settings *settings)
{
    const uint64_t size_bytes = store->settings.size_bytes;

    store->settings = *settings;
    store->settings.size_bytes = size_bytes;
    if (settings->size_bytes > size_bytes)
        budget_set_limit(store, &store->budget,
                         settings->size_bytes - store->budgets.reserved_bytes);
    for (struct budget *budget = &store->budget; budget; budget = budget_after(store, budget))
        budget_configure(store, budget);
}

bool budgets_fit_in(const struct store *store, uint64_t size_bytes)
{
    const uint64_t reserved_bytes = store->budgets.reserved_bytes;

    return reserved_bytes == 0 || reserved_bytes + STORE_LEAST_SIZE <= size_bytes;
}

uint64_t budgets_reserved(const struct store *store)
{
    return store->budgets.reserved_bytes;
}

bool budgets_overdraw(struct store *store, uint64_t size_bytes, uint64_t most_bytes)
{
    const uint64_t rest_bytes = size_bytes - store->budgets.reserved_bytes;

    if (budget_usage(&store->budget) > rest_bytes + most_bytes)
        return false;
    budget_set_limit(store, &store->budget, rest_bytes);
    store->budget.is_overdrawn = budget_usage(&store->budget) > rest_bytes;
    return true;
}

void budgets_retire_dead(struct store *store)
{
    for (struct budget *budget = store->budgets.in_force, *next; budget; budget = next) {
        const struct node *directory = ids_tenant(&store->ids, budget->directory_slot);

        next = budget->next;
        if (expire_is_gone(store, directory))
            budget_retire(store, directory);
    }
}

int store_shrink(struct store *store, uint64_t size_bytes)
{
    if (chores_step(store) != 0)
        return 1;
    if (!budgets_fit_in(store, size_bytes))
        budgets_retire_dead(store);
    if (!budgets_fit_in(store, size_bytes))
        return -ENOSPC;
    return budget_shrink(store, &store->budget, size_bytes - store->budgets.reserved_bytes);
}

bool budgets_need_tending(const struct store *store)
{
    const struct budgets *budgets = &store->budgets;

    return budgets->need_tending || budgets->unadopted_slots > 0 ||
           budgets->resize.stage == RESIZE_JOINING || budgets->resize.stage == RESIZE_SIZING;
}

bool budgets_free_next(struct store *store)
{
    for (struct budget *guest = store->budgets.guests; guest; guest = guest->next) {
        if (guest->size_bytes)
            continue;
        if (guest->members == 0) {
            budget_detach_and_free(store, guest);
            return true;
        }
        /* The client may never forget an orphan, which would keep the budget for ever. */
        if (evict_orphan(store, guest))
            return true;
    }
    return false;
}

bool budgets_tend_next(struct store *store)
{
    if (!store->budgets.need_tending)
        return false;
    if (budgets_free_next(store))
        return true;
    for (struct budget *budget = &store->budget; budget; budget = budget_after(store, budget)) {
        if (!budget->needs_trimming || budget->is_guest)
            continue;

        /* If nothing may be evicted it stays overdrawn, and its writers get ENOSPC. */
        const int result = evict_towards(store, budget, budget_limit(budget));
        budget->needs_trimming = result > 0;
        budget->is_overdrawn = result != 0;
        return true;
    }
    store->budgets.need_tending = false;
    return false;
}

/* Nodes that only the client still remembers count as free room. */
static struct counters report(const struct budget *budget)
{
    struct counters counters = budget->counters;

    if (budget->is_guest)
        counters.used_bytes = 0; /* The mount's includes it. */
    counters.used_bytes -= budget->pools[POOL_ORPHANS].bytes;
    return counters;
}

struct counters store_report(const struct store *store)
{
    struct counters sum = {0};

    for (const struct budget *budget = &store->budget; budget;
         budget = budget_after(store, budget)) {
        const struct counters counters = report(budget);
        budget_add_counters(&sum, &counters);
    }
    return sum;
}

static uint64_t room_in(const struct budget *budget, const struct counters *counters)
{
    return budget_limit(budget) - MIN(counters->used_bytes, budget_limit(budget));
}

static struct budget_report report_on(const struct store *store, const struct budget *budget)
{
    struct budget_report result = {.policy = budget->policy, .counters = report(budget)};

    result.room_bytes = room_in(budget, &result.counters);
    if (budget == budget->mount)
        result.counters = store_report(store);
    else
        result.dentry = node_name(ids_tenant(&store->ids, budget->directory_slot), 0);
    return result;
}

struct budget_report store_report_budget(struct store *store, const struct node *node)
{
    struct budget *budget =
        S_ISDIR(node->mode) ? budget_below(store, node) : budget_of(store, node);

    return report_on(store, budget_payer(budget));
}

void store_report_budgets(const struct store *store, budget_reader *take, void *context)
{
    for (const struct budget *budget = store->budgets.in_force; budget; budget = budget->next) {
        const struct budget_report result = report_on(store, budget);

        if (!store_is_dead(store, ids_tenant(&store->ids, budget->directory_slot)))
            take(context, &result);
    }
}

size_t store_budget_count(const struct store *store)
{
    return store->budgets.count;
}

uint64_t store_evictions(const struct store *store)
{
    return store->budgets.evictions;
}

void budget_count_eviction(struct store *store, const struct node *node)
{
    counters_of(store, node)->evicted++;
    store->budgets.evictions++;
}

uint64_t store_freed_bytes(const struct store *store)
{
    return store->budgets.freed_bytes;
}
