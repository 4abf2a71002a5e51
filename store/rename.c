/*
 * Renaming. A name that is replaced or exchanged keeps its entry and only changes its node, so it
 * needs no memory and a listing in progress cannot miss it.
 */
#include <errno.h>
#include <stdio.h>

#include "store/internal.h"

static bool is_within(const struct node *directory, const struct node *ancestor)
{
    while (directory && directory != ancestor)
        directory = node_parent(directory);
    return directory != NULL;
}

static bool is_oldest_name(const struct entry *entry)
{
    return entry->node->names == entry;
}

/* Gives `node` the unbound entry `to` in place of the name that it had in `old_parent`. */
static void arrive(struct store *store, struct node *node, struct node *old_parent,
                   struct entry *to, bool as_oldest)
{
    entry_bind(store, to, node, as_oldest);
    tree_stamp(store, old_parent, node);
    tree_stamp(store, to->parent, node);
    event_for_name(store, CAUSE_SET, to);
    node->changed = false;
}

static int move(struct store *store, struct entry *from, struct node *to_parent,
                const char *to_name)
{
    struct node *node = from->node;
    struct node *from_parent = from->parent;
    const bool was_oldest = is_oldest_name(from);
    const uint32_t old_cost = names_cost(from->name);
    const uint32_t new_cost = names_cost(to_name);

    store_hold(store, to_parent);
    const int error = evict_make_room(store, new_cost - MIN(new_cost, old_cost), true);
    store_unhold(store, to_parent);
    if (error)
        return error;
    struct entry *to = entry_new(store, to_parent, to_name);
    if (!to)
        return -ENOMEM;

    event_for_name(store, CAUSE_RENAMED, from);
    entry_delete(store, from);
    arrive(store, node, from_parent, to, was_oldest);
    if (was_oldest && from_parent != to_parent)
        lifetime_move(store, node);
    return 0;
}

static int replace(struct store *store, struct entry *from, struct entry *to)
{
    struct node *node = from->node;
    struct node *from_parent = from->parent;
    struct node *replaced = to->node;
    const bool was_oldest = is_oldest_name(from);

    const int error = tree_check_removal(store, replaced, S_ISDIR(node->mode));
    if (error)
        return error;

    store_hold(store, replaced);
    entry_unbind(store, to);
    replaced->ctime_ns = store->now.wall_ns;
    event_for_name(store, CAUSE_RENAMED, from);
    entry_delete(store, from);
    arrive(store, node, from_parent, to, was_oldest);
    if (node_has_value(replaced))
        lifetime_replace(store, node, replaced);
    else if (was_oldest && from_parent != to->parent)
        lifetime_move(store, node);
    store_unhold(store, replaced);
    return 0;
}

static int exchange(struct store *store, struct entry *first, struct entry *second)
{
    struct entry *const entries[] = {first, second};
    struct node *const nodes[] = {first->node, second->node};
    const bool was_oldest[] = {is_oldest_name(first), is_oldest_name(second)};
    const int64_t previous_ns = store_deadline(store, nodes[1]);

    if (nodes[1]->fixture || nodes[0]->staged)
        return -EPERM;
    if (is_within(first->parent, nodes[1]))
        return -EINVAL;

    store_hold(store, nodes[1]);
    entry_unbind(store, first);
    entry_unbind(store, second);
    for (size_t i = 0; i < 2; i++)
        arrive(store, nodes[i], entries[i]->parent, entries[1 - i], was_oldest[i]);
    for (size_t i = 0; i < 2; i++) {
        if (was_oldest[i] && first->parent != second->parent)
            lifetime_move(store, nodes[i]);
    }
    lifetime_announce(store, nodes[1], previous_ns);
    store_unhold(store, nodes[1]);
    return 0;
}

int store_rename(struct store *store, struct node *from_parent, const char *from_name,
                 struct node *to_parent, const char *to_name, unsigned flags)
{
    struct entry *from;
    struct entry *to;

    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    int error = tree_find(store, from_parent, from_name, &from);
    if (!error)
        error = tree_claim(store, to_parent, to_name, &to);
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
    if (is_within(to_parent, node))
        return -EINVAL;

    /* A staged name is never cached, so nothing has to be told of its deadline. */
    const int64_t previous_ns = node->staged ? INT64_MIN : store_deadline(store, node);
    store_hold(store, node);
    if (!to)
        error = move(store, from, to_parent, to_name);
    else
        error = flags == RENAME_EXCHANGE ? exchange(store, from, to) : replace(store, from, to);
    lifetime_announce(store, node, previous_ns);
    store_unhold(store, node);
    return error;
}
