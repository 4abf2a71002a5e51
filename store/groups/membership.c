/*
 * Working out which groups a node belongs in, and moving it there. The answer follows from the
 * node's directory alone, so a change spreads down a tree one level at a time, and stops where it
 * makes no difference.
 */
#include <errno.h>

#include "store/groups/inner.h"

/* All that a node's position decides. */
struct position {
    struct budget *budget;
    struct node *unit; /* that it is a member of, or null */
    bool is_unit;
    uint16_t levels_to_units;
};

static struct node *unit_below(const struct store *store, const struct node *directory)
{
    return node_is_unit(directory) ? ids_find(&store->ids, directory->id)
                                   : unit_of(store, directory);
}

bool unit_covers(const struct store *store, const struct node *directory)
{
    return directory && unit_below(store, directory);
}

bool groups_makes_units(const struct node *parent)
{
    return parent->directory->levels_to_units == 1;
}

static struct position present_position(struct store *store, const struct node *node)
{
    return (struct position){budget_of(store, node), unit_of(store, node), node_is_unit(node),
                             S_ISDIR(node->mode) ? node->directory->levels_to_units : 0};
}

/*
 * A file with several names is in the unit of the oldest that lies in one, or else stays in the
 * one that it is in. Looking at them all is rare enough that N links do not take N * N steps.
 */
static struct node *unit_among_names(const struct store *store, const struct node *node,
                                     const struct node *parent)
{
    struct node *unit = unit_below(store, parent);

    if (!unit_of(store, node) || unit_of(store, node) == unit)
        return unit;
    for (uint32_t i = 0; i < node_links(node); i++) {
        if ((unit = unit_below(store, node_name(node, i)->parent)))
            break;
    }
    return unit;
}

/* `parent` is null for the root. */
static struct position position_in(struct store *store, const struct node *node,
                                   const struct node *parent)
{
    struct position position = {.budget = &store->budget};

    if (node_links(node) > 1) {
        position.budget = budget_below(store, node_parent(node));
        position.unit = unit_among_names(store, node, parent);
    } else if (parent) {
        position.budget = budget_below(store, parent);
        position.unit = unit_below(store, parent);
    }
    if (!S_ISDIR(node->mode))
        return position;

    const struct group *group = group_of(node);
    if (group && group->unit_depth != NO_UNIT_DEPTH) {
        position.levels_to_units = (uint16_t)group->unit_depth;
        position.is_unit = group->unit_depth == 0;
    } else if (parent && parent->directory->levels_to_units > 0) {
        position.levels_to_units = parent->directory->levels_to_units - 1;
        position.is_unit = position.levels_to_units == 0;
    }
    return position;
}

/* A staged file stays in the budget that it was made for, and fixtures are in none. */
static bool takes_part(const struct store *store, const struct node *node,
                       const struct node *parent)
{
    return store->groups.memberships && !node->fixture && !(parent && parent->fixture);
}

void groups_enrol(struct store *store, const struct node *node, const struct budget *budget)
{
    const uint32_t slot = budget ? budget_slot(budget) : 0;

    if (groups_membership(&store->groups, node).budget_slot != slot)
        membership_of(store, node)->budget_slot = slot & (MOST_SLOTS - 1);
}

uint64_t groups_arrival_cost(struct store *store, const struct node *node,
                             const struct node *parent)
{
    if (!takes_part(store, node, parent))
        return 0;
    const struct position position = position_in(store, node, parent);

    if (position.budget != budget_of(store, node))
        return node_cost(node) + store->surcharge_bytes;
    return position.is_unit && !group_of(node) ? group_cost() : 0;
}

static int prepare(struct store *store, struct node *node, const struct position *position)
{
    if (position->budget != budget_of(store, node) && budget_reserve(position->budget) != 0)
        return -ENOMEM;
    if (position->is_unit && !group_attach(store, node))
        return -ENOMEM;
    return S_ISDIR(node->mode) ? groups_reserve_stale(store) : 0;
}

int groups_prepare(struct store *store, struct node *node, const struct node *parent)
{
    if (!takes_part(store, node, parent))
        return 0;
    const struct position position = position_in(store, node, parent);
    return prepare(store, node, &position);
}

static void change_budget(struct store *store, const struct node *node, struct budget *budget)
{
    const uint64_t bytes = node_cost(node) + store->surcharge_bytes;

    budget_transfer(store, budget_of(store, node), budget, bytes);
    groups_enrol(store, node, budget);
}

static void change_unit(struct store *store, struct node *node, struct node *unit)
{
    if (unit_of(store, node))
        unit_leave(store, node);
    if (unit) {
        lifetime_join_unit(store, node);
        unit_join(store, node, unit);
    }
}

/*
 * Whether the nodes in a directory are affected by its move. Those in a unit or a budget of its own
 * are members of that wherever it is, which is why renaming a unit takes no time.
 */
static bool affects_contents(const struct node *directory, const struct position *from,
                             const struct position *to)
{
    return from->is_unit != to->is_unit || from->levels_to_units != to->levels_to_units ||
           (from->unit != to->unit && !to->is_unit) ||
           (from->budget != to->budget && !budget_size_of(directory));
}

int groups_update(struct store *store, struct node *node, const struct node *parent)
{
    if (!takes_part(store, node, parent))
        return 0;
    const struct position from = present_position(store, node);
    const struct position to = position_in(store, node, parent);

    if (from.budget == to.budget && from.unit == to.unit && from.is_unit == to.is_unit &&
        from.levels_to_units == to.levels_to_units)
        return 0;
    if (prepare(store, node, &to) != 0)
        return -ENOMEM;

    node_withdraw(store, node);
    if (from.budget != to.budget)
        change_budget(store, node, to.budget);
    if (from.is_unit != to.is_unit)
        (to.is_unit ? unit_begin : unit_end)(store, node);
    if (from.unit != to.unit)
        change_unit(store, node, to.unit);
    if (S_ISDIR(node->mode)) {
        node->directory->levels_to_units = to.levels_to_units;
        if (affects_contents(node, &from, &to))
            groups_mark_stale(store, node);
    }
    node_reindex_or_free(store, node); /* Its hold keeps it. */
    return 0;
}
