/*
 * Spreading a change of groups down a tree, a node at a time, while the tree is in use.
 *
 * The stale directories are a stack, and each is read from its last cell to its first. A removal
 * only ever moves a dentry to a lower cell, so none is missed. A node that arrives meanwhile takes
 * after its directory, and so is either right already, or is below one that is still to be updated.
 */
#include <errno.h>
#include <stdlib.h>

#include "common/util.h"
#include "store/groups/inner.h"

/* How long updating a node takes, with fetching it from memory and moving it between heaps. */
#define UPDATE_NS 600

struct stale_directory {
    uint64_t id;
    uint32_t cells_left;
};

int groups_reserve_stale(struct store *store)
{
    struct groups *groups = &store->groups;

    if (groups->stale_count + 2 <= groups->stale_capacity)
        return 0;
    const size_t capacity = 2 * (groups->stale_count + 2);
    struct stale_directory *stale = realloc(groups->stale, capacity * sizeof *stale);
    if (!stale)
        return -ENOMEM;
    groups->stale = stale;
    groups->stale_capacity = capacity;
    return 0;
}

void groups_mark_stale(struct store *store, const struct node *directory)
{
    struct groups *groups = &store->groups;

    if (directory->directory->dentries == 0)
        return;
    assert(groups->stale_count < groups->stale_capacity);
    groups->stale[groups->stale_count++] = (struct stale_directory){directory->id, UINT32_MAX};
    budget_set_stale_until(budget_below(store, directory), groups->stale_epoch + 1);
}

bool groups_are_stale(const struct store *store)
{
    return store->groups.stale_count > 0;
}

bool groups_are_stale_in(const struct store *store, const struct budget *budget)
{
    return budget_stale_until(budget) > store->groups.stale_epoch;
}

/* What a key is to keep of its unit's times if it leaves that: none, if it is there by a later
 * link. */
static struct defaults times_to_keep(const struct store *store, const struct node *node)
{
    const struct node *unit = unit_of(store, node);

    if (!unit || (node_links(node) > 1 && !tree_is_within(node_parent(node), unit)))
        return (struct defaults){NEVER, NEVER, PIN_UNSET};
    return (struct defaults){unit_ttl_left(store, unit), group_of(unit)->unit.idle_ns, PIN_UNSET};
}

/* Updates a node that has not moved, and carries over what the policy and its unit knew of it. */
static int update_in_place(struct store *store, struct node *node, const struct node *parent)
{
    const struct budget *old_budget = budget_of(store, node);
    const uint32_t old_unit_slot = membership_of(store, node)->unit_slot;
    const struct defaults times = times_to_keep(store, node);

    store_hold(store, node);
    const int error = groups_update(store, node, parent);
    policy_note_transfer(store, node, old_budget);
    if (membership_of(store, node)->unit_slot != old_unit_slot) {
        if (unit_of(store, node))
            unit_note_old_member(store, node);
        else
            lifetime_leave_unit(store, node, &times);
        note_change(store, node, CHANGE_METADATA);
    }
    budget_note_overdraft(store, budget_of(store, node));
    store_unhold(store, node);
    return error;
}

int groups_update_next(struct store *store)
{
    struct groups *groups = &store->groups;

    if (!groups_are_stale(store))
        return 0;
    turn_spend(store, UPDATE_NS);

    const size_t top = groups->stale_count - 1;
    const struct node *directory = ids_find(&store->ids, groups->stale[top].id);
    const uint32_t cells_left = directory && node_links(directory)
                                    ? MIN(groups->stale[top].cells_left, directory->directory->end)
                                    : 0;
    if (cells_left == 0) {
        groups->stale_epoch += --groups->stale_count == 0;
        return 1;
    }

    const struct dentry *dentry = directory_dentry(directory, cells_left - 1);
    if (dentry && update_in_place(store, dentry->node, directory) != 0)
        return -ENOMEM;
    groups->stale[top].cells_left = cells_left - 1;
    return 1;
}

void groups_catch_up(struct store *store)
{
    while (!turn_is_over(store) && groups_update_next(store) > 0)
        continue;
}
