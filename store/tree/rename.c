/*
 * Renaming. A name that is replaced or exchanged keeps its dentry and only changes its node, so it
 * needs no memory and a listing in progress cannot miss it.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/util.h"
#include "store/eviction/eviction.h"
#include "store/expiry/expiry.h"
#include "store/state.h"
#include "store/tree/dentry.h"
#include "store/tree/inner.h"
#include "store/tree/names.h"
#include "store/tree/tree.h"

/* Whether the move gives the node other defaults. It inherits through its oldest name only. */
static bool changes_defaults(const struct dentry *from, const struct node *to_parent)
{
    return node_name(from->node, 0) == from && from->parent != to_parent;
}

/*
 * Makes room for a held node in a held directory's budget, with `other_bytes` more, and allocates
 * all else that its arrival there needs. `replaced` may be null.
 */
static int prepare_arrival(struct store *store, struct node *node, const struct node *parent,
                           const struct node *replaced, uint64_t other_bytes)
{
    int error = lifetime_prepare(store, node, parent, replaced);
    if (error)
        return error;

    struct budget *budget = parent->fixture ? budget_of(store, node) : budget_below(store, parent);
    const uint64_t bytes = groups_arrival_cost(store, node, parent) + other_bytes;
    const bool may_evict =
        budget == budget_of(store, node) || evict_allowed(budget, node_size(node));

    error = bytes ? evict_make_mixed_room(store, budget, bytes, other_bytes, may_evict) : 0;
    if (error)
        return error;
    return groups_prepare(store, node, parent);
}

/* Puts a node that has a new name in that name's groups. To another budget it is a new key. */
static void regroup(struct store *store, struct node *node, const struct node *old_parent,
                    const struct node *parent)
{
    const struct budget *old_budget = budget_of(store, node);

    (void)groups_update(store, node, parent); /* It cannot fail once it is prepared. */
    if (budget_of(store, node) != old_budget)
        policy_notify(store, node, KEY_CREATED);
    budget_note_overdraft(store, budget_of(store, node));
    if (node_is_unit(node))
        unit_note_rename(store, node, parent != old_parent);
    else
        unit_note_fill(store, node);
}

/*
 * Stamps and announces a node that has just got the name `to`. A file that leaves a staging
 * directory is published as whole, even if its writer still has it open.
 */
static void arrive(struct store *store, struct node *old_parent, const struct dentry *to)
{
    regroup(store, to->node, old_parent, to->parent);
    if (old_parent->fixture && !to->node->staged)
        note_change(store, to->node, CHANGE_SYNCED);
    tree_stamp(store, old_parent, to->node);
    tree_stamp(store, to->parent, to->node);
    event_for_name(store, CAUSE_SET, to);
    to->node->changed = false;
}

/* Gives a staged file the group of a set-group-ID directory, as if it had been made there. */
static void inherit_group(struct node *node, const struct node *directory)
{
    if (node->staged && directory->mode & S_ISGID) {
        node->gid = directory->gid;
        node->mode &= (uint16_t)~S_ISGID;
    }
}

static uint32_t name_growth(const struct dentry *from, const char *to_name)
{
    const uint32_t new_cost = names_cost(strlen(to_name));

    return new_cost - MIN(new_cost, names_cost(strlen(from->name)));
}

static int move(struct store *store, struct dentry *from, struct node *to_parent,
                const char *to_name)
{
    struct node *node = from->node;
    struct node *from_parent = from->parent;
    const bool inherits = changes_defaults(from, to_parent);

    store_hold(store, to_parent);
    const int error = prepare_arrival(store, node, to_parent, NULL, name_growth(from, to_name));
    store_unhold(store, to_parent);
    if (error)
        return error;

    struct dentry *to = dentry_new(store, to_parent, to_name);
    if (!to)
        return -ENOMEM;
    inherit_group(node, to_parent);
    event_for_name(store, CAUSE_RENAMED, from);
    dentry_move_and_free(store, from, to);
    arrive(store, from_parent, to);
    policy_notify(store, node, KEY_MOVED);
    if (inherits)
        lifetime_move(store, node);
    return 0;
}

static int replace(struct store *store, struct dentry *from, struct dentry *to)
{
    struct node *node = from->node;
    struct node *from_parent = from->parent;
    struct node *replaced = to->node;
    const bool inherits = changes_defaults(from, to->parent);

    int error = tree_check_removal(store, replaced, S_ISDIR(node->mode));
    if (!error)
        error = prepare_arrival(store, node, to->parent, replaced, 0);
    if (error)
        return error;

    if (node->gid != replaced->gid) /* A key may keep the group that it has, as with `>`. */
        inherit_group(node, to->parent);
    event_for_name(store, CAUSE_RENAMED, from);
    dentry_replace_and_free(store, from, to);
    node_stamp(store, replaced);
    arrive(store, from_parent, to);
    if (node_has_value(replaced) && node_has_value(node)) {
        lifetime_replace(store, node, replaced);
        policy_note_replacement(store, node, replaced);
    } else if (inherits) {
        lifetime_move(store, node);
    }
    return 0;
}

static int exchange(struct store *store, struct dentry *first, struct dentry *second)
{
    struct dentry *const dentries[] = {first, second};
    const bool inherits[] = {changes_defaults(first, second->parent),
                             changes_defaults(second, first->parent)};
    const int64_t previous_ns = store_deadline(store, second->node);

    if (second->node->fixture || first->node->staged)
        return -EPERM;
    for (size_t i = 0; i < 2; i++) {
        const int error =
            prepare_arrival(store, dentries[i]->node, dentries[1 - i]->parent, NULL, 0);
        if (error)
            return error;
    }

    dentry_exchange(store, first, second);
    for (size_t i = 0; i < 2; i++) {
        arrive(store, dentries[i]->parent, dentries[1 - i]);
        if (inherits[i])
            lifetime_move(store, dentries[1 - i]->node);
    }
    lifetime_announce(store, first->node, previous_ns);
    return 0;
}

/* Checks that a node may go from one directory to another, as far as depth and budgets go. */
static int check_move(const struct store *store, const struct node *node,
                      const struct node *from_parent, const struct node *to_parent)
{
    if (tree_is_within(to_parent, node))
        return -EINVAL;
    const int error = tree_check_depth(to_parent, node);
    if (error || (!S_ISDIR(node->mode) && node_links(node) == 1))
        return error;
    return tree_check_boundary(store, from_parent, to_parent);
}

int store_rename(struct store *store, struct node *from_parent, const char *from_name,
                 struct node *to_parent, const char *to_name, unsigned flags)
{
    struct dentry *from;
    struct dentry *to;

    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    int error = tree_find(store, from_parent, from_name, &from);
    if (!error)
        error = tree_prepare_name(store, to_parent, to_name, &to);
    if (error)
        return error;

    struct node *node = from->node;
    if (node->fixture || (to_parent->fixture && to_parent != from_parent))
        return -EPERM;
    if (to && flags == RENAME_NOREPLACE)
        return -EEXIST;
    if (!to && flags == RENAME_EXCHANGE)
        return -ENOENT;
    if (to && to->node == node)
        return 0;
    error = check_move(store, node, from_parent, to_parent);
    if (!error && flags == RENAME_EXCHANGE)
        error = check_move(store, to->node, to_parent, from_parent);
    if (error)
        return error;

    /* A staged name is never cached, so nothing has to be told of its deadline. */
    const int64_t previous_ns = node->staged ? INT64_MIN : store_deadline(store, node);
    store_hold(store, node);
    if (to) {
        struct node *other = to->node;
        store_hold(store, other);
        error = flags == RENAME_EXCHANGE ? exchange(store, from, to) : replace(store, from, to);
        store_unhold(store, other);
    } else {
        error = move(store, from, to_parent, to_name);
    }
    lifetime_announce(store, node, previous_ns);
    store_unhold(store, node);
    groups_catch_up(store);
    return error;
}
