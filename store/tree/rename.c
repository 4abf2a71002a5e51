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

static bool is_within(const struct node *directory, const struct node *ancestor)
{
    while (directory && directory != ancestor)
        directory = node_parent(directory);
    return directory != NULL;
}

/* Whether the move gives the node other defaults. It inherits through its oldest name only. */
static bool changes_defaults(const struct dentry *from, const struct node *to_parent)
{
    return node_name(from->node, 0) == from && from->parent != to_parent;
}

/*
 * Stamps and announces a node that has just got the name `to`. A file that leaves a staging
 * directory is published as whole, even if its writer still has it open.
 */
static void arrive(struct store *store, struct node *old_parent, const struct dentry *to)
{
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

static int move(struct store *store, struct dentry *from, struct node *to_parent,
                const char *to_name)
{
    struct node *node = from->node;
    struct node *from_parent = from->parent;
    const bool inherits = changes_defaults(from, to_parent);
    const uint32_t old_cost = names_cost(strlen(from->name));
    const uint32_t new_cost = names_cost(strlen(to_name));

    store_hold(store, to_parent);
    int error = inherits ? lifetime_prepare(store, node, to_parent, NULL) : 0;
    if (!error)
        error = evict_make_room(store, budget_of(store, to_parent),
                                new_cost - MIN(new_cost, old_cost), true);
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
        error = lifetime_prepare(store, node, to->parent, replaced);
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
        const int error = lifetime_prepare(store, dentries[i]->node, dentries[1 - i]->parent, NULL);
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
    if (is_within(to_parent, node) ||
        (flags == RENAME_EXCHANGE && is_within(from_parent, to->node)))
        return -EINVAL;
    error = tree_check_depth(to_parent, node);
    if (!error && flags == RENAME_EXCHANGE)
        error = tree_check_depth(from_parent, to->node);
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
    return error;
}
