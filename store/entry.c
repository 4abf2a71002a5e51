/* Giving names to nodes and taking them away, with the costs and counts that follow. */
#include "store/internal.h"

/* What removing a name takes, with its event. */
#define UNNAMING_NS 1000

bool entry_is_listed(const struct dentry *entry)
{
    return !entry->node->fixture || entry->parent->fixture;
}

static struct dentry **names_of(struct node *node)
{
    return node->has_extras ? node->extras->names : &node->name;
}

/* Where the entry's node keeps it. */
static struct dentry **slot_of(const struct dentry *entry)
{
    struct dentry **slot = &names_of(entry->node)[node_links(entry->node) - 1];
    while (*slot != entry) /* Names are mostly removed newest first. */
        slot--;
    return slot;
}

/* Counts a name of the node in (+1) or out (-1). */
static void count_name(struct store *store, struct node *node, const struct dentry *entry, int step)
{
    const int32_t cost = step * (int32_t)names_cost(entry->hh.keylen);

    if (node->has_extras)
        node->extras->cost += (uint32_t)cost;
    if (S_ISDIR(node->mode) && (!node->fixture || entry->parent->fixture))
        entry->parent->directory->subdirectories += (uint32_t)step;
    if (S_ISDIR(node->mode) && node->directory->entries)
        store->dates_epoch++;
    if (S_ISDIR(node->mode) && step < 0)
        keyless_withdraw(store, entry);
    node_charge(store, node, cost);
    note_change(store, node, CHANGE_NAMES);
}

/* It stops past the limit, so a damaged database's loop of directories cannot keep it going. */
static void raise_heights(const struct node *node)
{
    for (const struct node *parent; (parent = node_parent(node)); node = parent) {
        const uint32_t height = node->directory->height + 1;

        if (parent->directory->height >= height || height > STORE_MOST_DEPTH + 1)
            return;
        parent->directory->height = height;
    }
}

/* Only where there is no other subdirectory to look at. */
static void lower_heights(const struct node *node)
{
    for (uint32_t height = 0; node && node->directory->subdirectories == (height > 0);
         node = node_parent(node))
        node->directory->height = height++;
}

static void bind(struct store *store, struct node *node, struct dentry **slot, struct dentry *entry)
{
    *slot = entry;
    entry->node = node;
    node->staged = entry->parent->fixture == FIXTURE_STAGING;
    count_name(store, node, entry, +1);
    if (node->has_extras && node->extras->names_epoch == store->dates_epoch)
        node->extras->names_end_ns =
            MIN(node->extras->names_end_ns, lifetime_of_place(store, entry->parent));
    if (S_ISDIR(node->mode) && !node->fixture)
        raise_heights(node);
}

static void unbind(struct store *store, const struct dentry *entry)
{
    struct node *node = entry->node;
    struct dentry **slot = slot_of(entry);

    count_name(store, node, entry, -1);
    if (!node->has_extras) {
        node->name = NULL;
        return;
    }
    struct dentry **end = &node->extras->names[--node->extras->links];
    memmove(slot, slot + 1, (size_t)(end - slot) * sizeof *slot);
    (void)extras_fit_names(node, node->extras->links); /* Shrinking cannot fail. */
}

struct dentry *entry_new(struct store *store, struct node *parent, const char *name)
{
    struct dentry *entry = names_add(&store->names, parent, name);
    if (entry && directory_add(entry) != 0) {
        names_delete(&store->names, entry);
        return NULL;
    }
    evict_refile(store, parent);
    return entry;
}

static void entry_free(struct store *store, struct dentry *entry)
{
    struct node *parent = entry->parent;

    if (parent->directory->height)
        lower_heights(parent);
    directory_remove(entry);
    names_delete(&store->names, entry);
    turn_spend(store, UNNAMING_NS);
    keyless_update(store, parent);
    if (parent->directory->entries == 0) {
        free(parent->directory->last_path);
        parent->directory->last_path = NULL;
        parent->rank = store->now.boot_ns;
        note_change(store, parent, CHANGE_USE);
        node_refile(store, parent);
    }
}

struct dentry *entry_add(struct store *store, struct node *parent, const char *name,
                         struct node *node)
{
    const uint32_t links = node_links(node);

    assert(links == 0 || node->has_extras);
    if (node->has_extras && !extras_fit_names(node, links + 1))
        return NULL;
    struct dentry *entry = entry_new(store, parent, name);
    if (!entry)
        return NULL;
    if (node->has_extras)
        node->extras->links++;
    bind(store, node, &names_of(node)[links], entry);
    return entry;
}

void entry_delete(struct store *store, struct dentry *entry)
{
    unbind(store, entry);
    entry_free(store, entry);
}

void entry_move(struct store *store, struct dentry *from, struct dentry *to)
{
    count_name(store, from->node, from, -1);
    bind(store, from->node, slot_of(from), to);
    entry_free(store, from);
}

void entry_replace(struct store *store, struct dentry *from, struct dentry *to)
{
    unbind(store, to);
    entry_move(store, from, to);
}

void entry_exchange(struct store *store, struct dentry *first, struct dentry *second)
{
    struct node *const nodes[] = {first->node, second->node};
    struct dentry **const slots[] = {slot_of(first), slot_of(second)};

    count_name(store, nodes[0], first, -1);
    count_name(store, nodes[1], second, -1);
    bind(store, nodes[0], slots[0], second);
    bind(store, nodes[1], slots[1], first);
}

void entry_relocate(struct store *store, struct node *node, uint32_t index)
{
    struct dentry *old = node_name(node, index);
    struct dentry *new = names_add(&store->names, old->parent, old->name);
    if (!new)
        return;
    new->node = node;
    names_of(node)[index] = new;
    directory_put(new, old->cell);
    names_delete(&store->names, old);
}
