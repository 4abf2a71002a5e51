/* Giving names to nodes and taking them away, with the costs and counts that follow. */
#include "store/tree/dentry.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocator.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/state.h"
#include "store/tree/directory.h"
#include "store/tree/inner.h"
#include "store/tree/names.h"
#include "store/tree/tree.h"

/* How long removing a name takes, with its event. */
#define UNNAMING_NS 1000

bool dentry_is_listed(const struct dentry *dentry)
{
    return !dentry->node->fixture || dentry->parent->fixture;
}

static struct dentry **names_of(struct node *node)
{
    return node->has_extras ? node->extras->names : &node->name;
}

/* Returns the pointer by which the dentry's node refers to it. */
static struct dentry **link_of(const struct dentry *dentry)
{
    struct dentry **link = &names_of(dentry->node)[node_links(dentry->node) - 1];
    while (*link != dentry) /* Names are mostly removed newest first. */
        link--;
    return link;
}

/* Counts a name of the node in (+1) or out (-1). */
static void count_name(struct store *store, struct node *node, const struct dentry *dentry,
                       int step)
{
    const int32_t cost = step * (int32_t)names_cost(dentry->hh.keylen);

    if (node->has_extras)
        node->extras->cost += (uint32_t)cost;
    if (S_ISDIR(node->mode) && (!node->fixture || dentry->parent->fixture))
        dentry->parent->directory->subdirectories += (uint32_t)step;
    if (S_ISDIR(node->mode) && node->directory->dentries)
        expiry_note_moved_tree(&store->expiry);
    if (S_ISDIR(node->mode) && step < 0)
        keyless_withdraw(store, dentry);
    node_charge(store, node, cost);
    note_change(store, node, CHANGE_NAMES);
}

/*
 * Raises the heights of the directories above one that has arrived. It stops past the depth limit,
 * so that a loop of directories in a damaged database cannot keep it going.
 */
static void raise_heights(const struct node *node)
{
    for (const struct node *parent; (parent = node_parent(node)); node = parent) {
        const uint16_t height = node->directory->height + 1;

        if (parent->directory->height >= height || height > STORE_MOST_DEPTH + 1)
            return;
        parent->directory->height = height;
    }
}

/*
 * Lowers the heights above a subdirectory that has gone. It stops at a directory with another
 * subdirectory, since finding the true height there would take a scan.
 */
static void lower_heights(const struct node *node)
{
    for (uint16_t height = 0; node && node->directory->subdirectories == (height > 0);
         node = node_parent(node))
        node->directory->height = height++;
}

/* Makes the dentry a name of the node, which keeps it at `link`. */
static void bind(struct store *store, struct node *node, struct dentry **link,
                 struct dentry *dentry)
{
    *link = dentry;
    dentry->node = node;
    node->staged = dentry->parent->fixture == FIXTURE_STAGING;
    count_name(store, node, dentry, +1);
    lifetime_note_name(store, node, dentry->parent);
    if (S_ISDIR(node->mode) && !node->fixture)
        raise_heights(node);
}

static void unbind(struct store *store, const struct dentry *dentry)
{
    struct node *node = dentry->node;
    struct dentry **link = link_of(dentry);

    count_name(store, node, dentry, -1);
    if (!node->has_extras) {
        node->name = NULL;
        return;
    }
    struct dentry **end = &node->extras->names[--node->extras->links];
    memmove(link, link + 1, (size_t)(end - link) * sizeof *link);
    (void)extras_fit_names(node, node->extras->links); /* Shrinking cannot fail. */
}

struct dentry *dentry_new(struct store *store, struct node *parent, const char *name)
{
    struct dentry *dentry = names_add(&store->tree.names, parent, name);
    if (dentry && directory_add(dentry) != 0) {
        names_remove_and_free(&store->tree.names, dentry);
        return NULL;
    }
    pool_reindex(store, parent);
    return dentry;
}

/* Frees a dentry that no node refers to any more. */
static void free_unbound(struct store *store, struct dentry *dentry)
{
    struct node *parent = dentry->parent;

    if (parent->directory->height)
        lower_heights(parent);
    directory_remove(dentry);
    names_remove_and_free(&store->tree.names, dentry);
    turn_spend(store, UNNAMING_NS);
    keyless_update(store, parent);
    if (parent->directory->dentries == 0) {
        free_wiped(parent->directory->last_path);
        parent->directory->last_path = NULL;
        pool_note_empty(store, parent);
        note_change(store, parent, CHANGE_USE);
        node_reindex_or_free(store, parent);
    }
}

struct dentry *dentry_add(struct store *store, struct node *parent, const char *name,
                          struct node *node)
{
    const uint32_t links = node_links(node);

    assert(links == 0 || node->has_extras);
    if (node->has_extras && !extras_fit_names(node, links + 1))
        return NULL;
    struct dentry *dentry = dentry_new(store, parent, name);
    if (!dentry)
        return NULL;
    if (node->has_extras)
        node->extras->links++;
    bind(store, node, &names_of(node)[links], dentry);
    return dentry;
}

/*
 * A file that has lost one of its links may belong in other groups by those that are left. If it
 * went by a unit's times, it now takes those of its new oldest name.
 */
static void regroup_by_other_names(struct store *store, struct node *node, bool went_by_unit)
{
    const struct budget *old_budget = budget_of(store, node);

    /* One that is being removed keeps its groups to the end, as does one that memory fails. */
    if (!node_links(node) || node->died || groups_update(store, node, node_parent(node)) != 0)
        return;
    if (went_by_unit && !unit_covers(store, node_parent(node))) {
        const int64_t previous_ns = store_deadline(store, node);

        lifetime_move(store, node); /* It has the extras for this, since it had links. */
        lifetime_announce(store, node, previous_ns);
    }
    policy_note_transfer(store, node, old_budget);
    budget_note_overdraft(store, budget_of(store, node));
}

void dentry_free(struct store *store, struct dentry *dentry)
{
    struct node *node = dentry->node;
    const bool went_by_unit = unit_covers(store, node_parent(node));

    unbind(store, dentry);
    free_unbound(store, dentry);
    regroup_by_other_names(store, node, went_by_unit);
}

void dentry_move_and_free(struct store *store, struct dentry *from, struct dentry *to)
{
    count_name(store, from->node, from, -1);
    bind(store, from->node, link_of(from), to);
    free_unbound(store, from);
}

void dentry_replace_and_free(struct store *store, struct dentry *from, struct dentry *to)
{
    struct node *replaced = to->node;
    const bool went_by_unit = unit_covers(store, node_parent(replaced));

    unbind(store, to);
    dentry_move_and_free(store, from, to);
    regroup_by_other_names(store, replaced, went_by_unit);
}

void dentry_exchange(struct store *store, struct dentry *first, struct dentry *second)
{
    struct node *const nodes[] = {first->node, second->node};
    struct dentry **const links[] = {link_of(first), link_of(second)};

    count_name(store, nodes[0], first, -1);
    count_name(store, nodes[1], second, -1);
    bind(store, nodes[0], links[0], second);
    bind(store, nodes[1], links[1], first);
}

void dentry_relocate(struct store *store, struct node *node, uint32_t index)
{
    struct dentry *old = node_name(node, index);
    struct dentry *new = names_add(&store->tree.names, old->parent, old->name);
    if (!new)
        return;
    new->node = node;
    names_of(node)[index] = new;
    directory_put(new, old->cell);
    names_remove_and_free(&store->tree.names, old);
}
