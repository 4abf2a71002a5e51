/* Removing dead keys: on access, by sampling, and in order of deadline. */
#include "store/internal.h"

bool expire_is_gone(const struct store *store, const struct node *directory)
{
    return lifetime_of_place(store, directory) <= store->now.boot_ns;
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
           (store->dated_directories && !has_living_name(store, node));
}

/* For a node that lives on under a name elsewhere. */
static void drop_name(struct store *store, struct dentry *entry)
{
    struct node *node = entry->node;

    event_for_name(store, CAUSE_EXPIRED, entry);
    store_hold(store, node);
    entry_delete(store, entry);
    store_unhold(store, node);
}

/* Or it would count them as links, and inherit through them. */
static void drop_gone_names(struct store *store, const struct node *node)
{
    for (uint32_t i = node_links(node); i-- > 0 && store->dated_directories;) {
        if (expire_is_gone(store, node_name(node, i)->parent))
            drop_name(store, node_name(node, i));
    }
}

/* A directory that expires leaves the tree at once, and is then emptied one name at a time. */
static void dismantle(struct store *store, const struct node *directory, enum removal removal)
{
    struct dentry *entry = directory_last(directory);

    if (store_is_dead(store, entry->node))
        node_remove(store, entry->node, removal);
    else
        drop_name(store, entry);
}

static void expire(struct store *store, struct node *node, enum removal removal)
{
    if (!node_links(node))
        dismantle(store, node, removal);
    else if (node->holds)
        heap_remove(&store->deadlines, node); /* Its release refiles it. */
    else
        node_remove(store, node, removal);
}

bool expire_check(struct store *store, struct node *node)
{
    lifetime_lapse(store, node);
    if (!store_is_dead(store, node)) {
        if (node_links(node) > 1 && lifetime_of_names(store, node) <= store->now.boot_ns)
            drop_gone_names(store, node);
        return false;
    }
    if (node_links(node))
        expire(store, node, EXPIRED_LAZY);
    return true;
}

static bool expire_at(struct store *store, size_t index, enum removal removal)
{
    const struct heap *deadlines = &store->deadlines;
    if (index >= deadlines->count || deadlines->items[index].key > store->now.boot_ns)
        return false;
    expire(store, heap_node(deadlines, index), removal);
    evict_surplus_orphans(store);
    return true;
}

bool expire_first(struct store *store, enum removal removal)
{
    return expire_at(store, 0, removal);
}

bool store_expire_next(struct store *store)
{
    return expire_first(store, EXPIRED_ACTIVE);
}

/*
 * A uniform sample, as Redis takes, hardly ever meets a few dead keys among many live ones. But
 * the dead are always the top of the heap, so one key from each level, about twenty in a million,
 * finds some if there are any.
 */
bool store_expire_sample(struct store *store)
{
    bool found = false;

    for (size_t width = 1; width <= store->deadlines.count; width *= 2) {
        const size_t first = width - 1;
        const size_t filled = MIN(width, store->deadlines.count - first);
        found |= expire_at(store, first + random_below(store, filled), EXPIRED_ACTIVE);
    }
    return found;
}

int64_t store_next_due(const struct store *store)
{
    return store->deadlines.count ? store->deadlines.items[0].key : NEVER;
}

void store_count_round(struct store *store)
{
    store->counters.sample_rounds++;
}
