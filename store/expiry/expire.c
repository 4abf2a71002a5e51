/* Removing dead keys: on access, by sampling, and in order of deadline. */
#include "common/util.h"
#include "store/containers/heap.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/expiry/index.h"
#include "store/state.h"
#include "store/tree/tree.h"

bool expire_is_gone(const struct store *store, const struct node *directory)
{
    return lifetime_directory_deadline(store, directory) <= store->now.boot_ns;
}

bool expire_was_evicted(const struct store *store, const struct node *directory)
{
    if (!directory || !store->expiry.dated_directories)
        return false;
    while (node_parent(directory))
        directory = node_parent(directory);
    return directory->died;
}

bool expire_has_evicted_remains(const struct store *store)
{
    return store_next_due(store) == EVICTED_REMAINS_DUE;
}

static bool has_living_name(const struct store *store, const struct node *node)
{
    for (uint32_t i = 0; i < node_links(node); i++) {
        if (!expire_is_gone(store, node_name(node, i)->parent))
            return true;
    }
    return false;
}

bool store_is_dead(const struct store *store, const struct node *node)
{
    if (!node_links(node))
        return node->died;
    return lifetime_due(node) <= store->now.boot_ns ||
           (store->expiry.dated_directories && !has_living_name(store, node));
}

/* Removes one name that a directory's date has taken, from a node that has another elsewhere. */
static void drop_name_or_free(struct store *store, struct dentry *dentry)
{
    struct node *node = dentry->node;

    event_for_name(store, expire_was_evicted(store, dentry->parent) ? CAUSE_EVICTED : CAUSE_EXPIRED,
                   dentry);
    store_hold(store, node);
    dentry_free(store, dentry);
    store_unhold(store, node);
}

/*
 * Removes a live node's names in expired directories at once. If they waited for the reaper, the
 * node would count them as links, and could inherit defaults through them.
 */
static void drop_gone_names(struct store *store, const struct node *node)
{
    for (uint32_t i = node_links(node); i-- > 0 && store->expiry.dated_directories;) {
        if (expire_is_gone(store, node_name(node, i)->parent))
            drop_name_or_free(store, node_name(node, i));
    }
}

/*
 * Removes one name from a directory that has expired. Such a directory leaves the tree at once, and
 * is then emptied a name at a time.
 */
static void dismantle(struct store *store, const struct node *directory, enum removal removal)
{
    struct dentry *dentry = directory_last(directory);

    if (store_is_dead(store, dentry->node))
        node_remove_or_free(store, dentry->node, removal);
    else
        drop_name_or_free(store, dentry);
}

static void expire_or_free(struct store *store, struct node *node, enum removal removal)
{
    if (!node_links(node))
        dismantle(store, node, removal);
    else if (node->holds)
        expiry_postpone(store, node);
    else
        node_remove_or_free(store, node, removal);
}

bool expire_check_or_free(struct store *store, struct node *node)
{
    lifetime_lapse(store, node);
    if (!store_is_dead(store, node)) {
        if (node_links(node) > 1 && lifetime_names_deadline(store, node) <= store->now.boot_ns)
            drop_gone_names(store, node);
        return false;
    }
    if (node_links(node))
        expire_or_free(store, node, EXPIRED_LAZY);
    return true;
}

static bool expire_at(struct store *store, struct budget *budget, size_t index,
                      enum removal removal)
{
    const struct heap *deadlines = budget_deadlines(budget);
    if (index >= deadlines->count || deadlines->items[index].key > store->now.boot_ns)
        return false;
    expire_or_free(store, heap_node(deadlines, index), removal);
    evict_surplus_orphans(store, budget);
    return true;
}

bool expire_first(struct store *store, struct budget *budget, enum removal removal)
{
    return expire_at(store, budget, 0, removal);
}

bool store_expire_next(struct store *store)
{
    struct budget *budget = expiry_soonest_budget(store);

    if (!budget || budget_next_due(&store->budget) <= budget_next_due(budget))
        budget = &store->budget;
    return expire_first(store, budget, EXPIRED_ACTIVE);
}

/*
 * A uniform sample, as Redis takes, hardly ever meets a few dead keys among many live ones. But
 * the dead are always the top of the heap, so one key from each level, about twenty in a million,
 * finds some if there are any.
 */
static bool sample(struct store *store, struct budget *budget)
{
    const struct heap *deadlines = budget_deadlines(budget);
    bool found = false;

    for (size_t width = 1; width <= deadlines->count; width *= 2) {
        const size_t first = width - 1;
        const size_t filled = MIN(width, deadlines->count - first);
        found |= expire_at(store, budget, first + random_below(store, filled), EXPIRED_ACTIVE);
    }
    return found;
}

bool store_expire_sample(struct store *store)
{
    const bool found = sample(store, &store->budget);
    struct budget *soonest = expiry_soonest_budget(store);

    return (soonest && sample(store, soonest)) || found;
}

void store_count_round(struct store *store)
{
    budget_counters(&store->budget)->sample_rounds++;
}
