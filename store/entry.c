/* The links between directories, names and nodes, and the counts that follow from them. */
#include "store/internal.h"

bool entry_is_listed(const struct entry *entry)
{
    return !entry->node->fixture || entry->parent->fixture;
}

struct entry *entry_new(struct store *store, struct node *parent, const char *name)
{
    struct entry *entry = names_add(&store->names, parent, name);
    if (!entry)
        return NULL;
    entry->position = ++parent->directory->last_position;
    DL_PREPEND(parent->directory->entries, entry);
    evict_refile(store, parent);
    return entry;
}

/* Counts a name in (+1) or out (-1). */
static void count_name(struct store *store, const struct entry *entry, int step)
{
    struct node *node = entry->node;

    node_charge(store, node, step * (int64_t)names_cost(entry->name));
    if (S_ISDIR(node->mode))
        entry->parent->directory->subdirectories += entry_is_listed(entry) ? (uint32_t)step : 0;
    else if (!entry->parent->fixture && node->links == (step > 0 ? 0 : 1))
        store->counters.keys += (uint64_t)step;
    node->links += (uint32_t)step;
}

void entry_bind(struct store *store, struct entry *entry, struct node *node, bool as_oldest)
{
    entry->node = node;
    node->staged = entry->parent->fixture == FIXTURE_STAGING;
    if (as_oldest)
        DL_PREPEND2(node->names, entry, prev_name, next_name);
    else
        DL_APPEND2(node->names, entry, prev_name, next_name);
    count_name(store, entry, +1);
}

void entry_unbind(struct store *store, struct entry *entry)
{
    count_name(store, entry, -1);
    DL_DELETE2(entry->node->names, entry, prev_name, next_name);
    entry->node = NULL;
}

void entry_delete(struct store *store, struct entry *entry)
{
    struct node *parent = entry->parent;
    struct listing *listing;

    entry_unbind(store, entry);
    DL_FOREACH (parent->directory->listings, listing) {
        if (listing->cursor == entry)
            listing->cursor = entry->next;
    }
    DL_DELETE(parent->directory->entries, entry);
    names_delete(&store->names, entry);

    if (!parent->directory->entries) {
        parent->rank = store->now.boot_ns;
        node_refile(store, parent);
    }
}
