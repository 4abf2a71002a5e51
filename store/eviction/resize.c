/*
 * Giving a directory a budget, changing its size, and taking it away, while the store is in use.
 *
 * A new budget is a guest until its tree has joined it. Then it is in force at the size of what it
 * holds, and like an old one that is resized it only has to shrink, or only to grow while the rest
 * of the mount shrinks. So the first step towards its size tells whether that can be reached, and
 * a refusal has evicted nothing.
 */
#include <errno.h>

#include "common/util.h"
#include "store/chores.h"
#include "store/eviction/budget.h"
#include "store/state.h"

uint64_t budget_size_of(const struct node *node)
{
    const struct group *group = group_of(node);

    return group && group->budget ? group->budget->size_bytes : 0;
}

const struct node *budget_directory_above(const struct store *store, const struct node *directory)
{
    if (store->budgets.count == 0)
        return NULL;
    while (directory && !budget_size_of(directory))
        directory = node_parent(directory);
    return directory;
}

static bool would_nest(const struct store *store, const struct node *directory)
{
    if (budget_directory_above(store, node_parent(directory)))
        return true;
    for (const struct budget *budget = store->budgets.in_force; budget; budget = budget->next) {
        const struct node *other = ids_tenant(&store->ids, budget->directory_slot);

        if (other != directory && tree_is_within(other, directory))
            return true;
    }
    return false;
}

/* Returns null once the directory has been removed. */
static struct node *directory_of(const struct store *store, const struct resize *resize)
{
    struct node *directory = ids_find(&store->ids, resize->directory_id);

    return directory && node_links(directory) ? directory : NULL;
}

static int begin(struct store *store, struct node *directory, uint64_t size_bytes)
{
    const uint64_t old_bytes = budget_size_of(directory);
    const bool has_record = group_of(directory) && group_of(directory)->budget;

    budgets_retire_dead(store);
    if (!old_bytes && would_nest(store, directory))
        return -EINVAL;
    if (!has_record && store->budgets.count >= STORE_MOST_BUDGETS)
        return -EDQUOT;
    if (size_bytes + STORE_LEAST_SIZE > budget_limit(&store->budget) + old_bytes)
        return -ENOSPC;

    int error = group_ensure(store, directory, has_record ? 0 : budget_cost());
    if (!error)
        error = groups_reserve_stale(store);
    if (error)
        return error;
    struct budget *budget = budget_attach(store, directory);
    if (!budget)
        return -ENOMEM;

    budget->size_bytes = size_bytes;
    if (!old_bytes)
        groups_mark_stale(store, directory);
    store->budgets.resize = (struct resize){
        .stage = old_bytes ? RESIZE_SIZING : RESIZE_JOINING,
        .directory_id = directory->id,
        .old_bytes = old_bytes,
    };
    return 0;
}

int budget_remove(struct store *store, struct node *directory)
{
    if (groups_reserve_stale(store) != 0)
        return -ENOMEM;
    budget_retire(store, directory);
    groups_mark_stale(store, directory);
    note_change(store, directory, CHANGE_METADATA);
    return 0;
}

/* Takes a step in freeing room in the rest of the mount, and hands over all that is free. */
static int grow(struct store *store, struct budget *budget)
{
    struct budget *rest = budget->mount;
    const uint64_t lacking_bytes = budget->size_bytes - budget_limit(budget);
    const uint64_t target_bytes = budget_limit(rest) - lacking_bytes;
    const int result = evict_towards(store, rest, target_bytes);
    const uint64_t kept_bytes = MIN(MAX(budget_usage(rest), target_bytes), budget_limit(rest));

    if (result >= 0)
        budget_set_limit(store, budget, budget_limit(budget) + budget_limit(rest) - kept_bytes);
    return result;
}

static int undo(struct store *store, struct node *directory, uint64_t old_bytes)
{
    struct budget *budget = group_of(directory)->budget;

    if (!old_bytes)
        return budget_remove(store, directory);
    budget->size_bytes = old_bytes;
    budget_set_limit(store, budget, old_bytes);
    budget_note_overdraft(store, budget);
    budget_note_overdraft(store, budget->mount);
    return 0;
}

int budget_resize_next(struct store *store)
{
    struct resize *resize = &store->budgets.resize;

    if (resize->stage != RESIZE_JOINING && resize->stage != RESIZE_SIZING)
        return 0;
    struct node *directory = directory_of(store, resize);
    if (!directory || !budget_size_of(directory)) {
        resize->stage = RESIZE_NONE;
        return 1;
    }

    struct budget *budget = group_of(directory)->budget;
    if (resize->stage == RESIZE_JOINING) {
        budget_enforce(store, budget);
        resize->stage = RESIZE_SIZING;
    }
    store_hold(store, directory);
    int result = budget_limit(budget) < budget->size_bytes
                     ? grow(store, budget)
                     : budget_shrink(store, budget, budget->size_bytes);
    if (result < 0 && undo(store, directory, resize->old_bytes) != 0) {
        result = -ENOMEM;
    } else if (result <= 0) {
        resize->stage = RESIZE_ENDED;
        resize->error = result;
        note_change(store, directory, CHANGE_METADATA);
    }
    store_unhold(store, directory);
    return result == -ENOMEM ? result : 1;
}

bool budget_is_being_resized(const struct store *store, const struct node *directory)
{
    const struct resize *resize = &store->budgets.resize;

    return resize->stage != RESIZE_NONE && resize->directory_id == directory->id;
}

int budget_resize(struct store *store, struct node *directory, uint64_t size_bytes)
{
    struct resize *resize = &store->budgets.resize;

    if (!budget_is_being_resized(store, directory)) {
        /* One at a time, and each keeps its result until its caller has come back for that. */
        if (resize->stage != RESIZE_NONE && directory_of(store, resize))
            return -EAGAIN;
        const int error = begin(store, directory, size_bytes);
        if (error)
            return error;
    }
    while (resize->stage != RESIZE_ENDED) {
        if (resize->stage == RESIZE_NONE)
            return -ENOENT;
        if (turn_is_over(store) || chores_step(store) < 0)
            return -EAGAIN;
    }
    resize->stage = RESIZE_NONE;
    groups_catch_up(store);
    return resize->error;
}

bool budget_is_changing(const struct store *store, const struct budget *budget)
{
    if (groups_are_stale_in(store, budget))
        return true;
    if (budget == budget->mount)
        return store->budgets.resize.stage == RESIZE_JOINING;
    return budget_limit(budget) < budget->size_bytes;
}

uint64_t budget_saved_size(const struct store *store, const struct node *directory)
{
    const struct resize *resize = &store->budgets.resize;

    if (!budget_size_of(directory))
        return 0;
    if (budget_is_being_resized(store, directory) && resize->stage != RESIZE_ENDED &&
        !resize->old_bytes)
        return 0;
    return budget_limit(group_of(directory)->budget);
}

int budget_import(struct store *store, struct node *directory, uint64_t size_bytes)
{
    struct budget *budget = budget_attach(store, directory);

    if (!budget)
        return -ENOMEM;
    if (size_bytes < STORE_LEAST_SIZE || size_bytes >= budget_limit(&store->budget) ||
        would_nest(store, directory))
        return -EINVAL;
    budget->size_bytes = size_bytes;
    budget_enforce(store, budget);
    budget_set_limit(store, budget, size_bytes);
    return 0;
}
