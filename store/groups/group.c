/* The memory of groups: each directory's own record, and the array of all nodes' memberships. */
#include <errno.h>
#include <stdlib.h>

#include "common/allocator.h"
#include "store/containers/array.h"
#include "store/groups/inner.h"

void groups_free(struct groups *groups)
{
    array_free(groups->memberships, groups->capacity * sizeof *groups->memberships);
    free(groups->stale);
    *groups = (struct groups){0};
}

/* The pages for nodes outside all groups are never written, and so take no memory. */
static int fit_memberships(struct groups *groups, uint32_t last_slot)
{
    if (last_slot < groups->capacity)
        return 0;

    const uint32_t capacity = 2 * last_slot;
    struct membership *memberships =
        array_grow_zeroed(groups->memberships, groups->capacity * sizeof *memberships,
                          capacity * sizeof *memberships);
    if (!memberships)
        return -ENOMEM;
    groups->memberships = memberships;
    groups->capacity = capacity;
    return 0;
}

int groups_reserve(struct store *store, uint32_t last_slot)
{
    return store->groups.memberships ? fit_memberships(&store->groups, last_slot) : 0;
}

uint32_t group_cost(void)
{
    return (uint32_t)allocation_cost(sizeof(struct group));
}

bool group_attach(struct store *store, struct node *directory)
{
    if (group_of(directory))
        return true;
    if (fit_memberships(&store->groups, ids_last_slot(&store->ids)) != 0)
        return false;

    struct group *group = malloc(sizeof *group);
    if (!group)
        return false;
    *group = (struct group){
        .unit_depth = NO_UNIT_DEPTH,
        .unit.doomed_ns = NEVER,
        .unit.deadlines = {.ids = &store->ids, .kind = HEAP_OF_DEADLINES},
    };
    directory->directory->group = group;
    node_charge(store, directory, group_cost());
    return true;
}

int group_ensure(struct store *store, struct node *directory, uint64_t other_bytes)
{
    const uint64_t bytes = other_bytes + (group_of(directory) ? 0 : group_cost());
    const int error = bytes ? evict_make_room(store, budget_of(store, directory), bytes, true) : 0;

    if (error)
        return error;
    return group_attach(store, directory) ? 0 : -ENOMEM;
}

void group_free(struct group *group)
{
    if (group)
        heap_free(&group->unit.deadlines);
    free(group);
}

bool group_has_members(const struct node *node)
{
    const struct group *group = group_of(node);

    return group && (group->budget || group->unit.members);
}

static bool is_unused(const struct node *directory)
{
    const struct group *group = group_of(directory);

    return group->unit_depth == NO_UNIT_DEPTH && !group->policy && !group->is_unit &&
           !group_has_members(directory) && !directory->holds;
}

void groups_reindex(struct store *store, struct node *node)
{
    if (!node_links(node) && unit_of(store, node)) {
        expiry_withdraw(store, node);
        unit_leave(store, node);
    }
    if (!group_of(node))
        return;
    if (!node_links(node) && !node->holds) {
        unit_stop_building(store, node);
        budget_retire(store, node);
    }
    if (is_unused(node)) {
        group_free(group_of(node));
        node->directory->group = NULL;
        node_charge(store, node, -(int64_t)group_cost());
    }
}
