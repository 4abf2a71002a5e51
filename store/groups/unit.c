/*
 * Units: trees that expire and are evicted as one key.
 *
 * The members are in no pool, and their deadlines are in the unit's heap, not the budget's. The
 * unit's directory stands for them in both. Removing that directory is one step after which no path
 * leads to any member, and what is left is taken apart later, as below any directory that expires.
 *
 * A unit inside another is a key of its own, and keeps the outer one from being evicted.
 */
#include <utlist.h>

#include "common/util.h"
#include "store/groups/inner.h"

static struct unit *state_of(const struct node *unit)
{
    return &unit->directory->group->unit;
}

static void reindex(struct store *store, struct node *unit)
{
    expiry_reindex(store, unit);
    pool_reindex(store, unit);
}

bool unit_is_evictable(const struct node *unit)
{
    return !state_of(unit)->blockers && !state_of(unit)->built_ns && !group_of(unit)->budget &&
           unit->directory->defaults.pin != PIN_ON;
}

int64_t unit_deadline(const struct node *unit, int64_t latest_ns)
{
    const struct unit *state = state_of(unit);
    const int64_t by_ttl_ns =
        time_after(state->fills ? latest_ns : state->filled_ns, state->ttl_ns);
    const int64_t by_idle_ns =
        time_after(state->opens ? latest_ns : state->closed_ns, state->idle_ns);
    const int64_t by_member_ns = MIN(heap_least_key(&state->deadlines), state->doomed_ns);

    return MIN(MIN(by_ttl_ns, by_idle_ns), by_member_ns);
}

int64_t unit_ttl_left(const struct store *store, const struct node *unit)
{
    const struct unit *state = state_of(unit);

    if (state->ttl_ns == NEVER || state->fills)
        return state->ttl_ns;
    return MAX(time_after(state->filled_ns, state->ttl_ns) - store->now.boot_ns, 1);
}

/* Restarts a unit's TTL, its idle time or both, at the lengths that its directories now give. */
static void renew(struct store *store, struct node *unit, bool of_ttl, bool of_idle)
{
    struct unit *state = state_of(unit);
    const int64_t previous_ns = store_deadline(store, unit);
    const struct defaults defaults = lifetime_unit_defaults(store, unit);

    if (of_ttl) {
        state->ttl_ns = defaults.ttl_ns;
        state->filled_ns = store->now.boot_ns;
    }
    if (of_idle) {
        state->idle_ns = defaults.idle_ns;
        state->closed_ns = store->now.boot_ns;
    }
    if (store_deadline(store, unit) < previous_ns)
        expiry_note_moved_tree(&store->expiry);
    lifetime_announce(store, unit, previous_ns);
    note_change(store, unit, CHANGE_METADATA);
}

void unit_begin(struct store *store, struct node *directory)
{
    group_of(directory)->is_unit = true;
    state_of(directory)->ttl_ns = state_of(directory)->idle_ns = NEVER;
    state_of(directory)->was_renamed = false;
    renew(store, directory, true, true);
    policy_notify(store, directory, KEY_ADOPTED);
}

void unit_stop_building(struct store *store, struct node *unit)
{
    if (!state_of(unit)->built_ns)
        return;
    DL_DELETE2(store->groups.building, unit, directory->group->unit.prev,
               directory->group->unit.next);
    state_of(unit)->built_ns = 0;
    note_change(store, unit, CHANGE_METADATA);
}

void unit_end(struct store *store, struct node *directory)
{
    unit_stop_building(store, directory);
    group_of(directory)->is_unit = false;
    pool_note_empty(store, directory);
    note_change(store, directory, CHANGE_METADATA);
}

/* What a member should add to its unit's counts. An inner unit passes its own members' on. */
static struct membership counts_for(const struct node *node, struct membership membership)
{
    const struct unit *inner = node_is_unit(node) ? state_of(node) : NULL;

    membership.blocks =
        node->opens || node->holds || node->pinned || inner || budget_size_of(node) > 0;
    membership.is_open = inner ? inner->opens > 0 : S_ISREG(node->mode) && node->opens;
    membership.is_filling = inner ? inner->fills > 0 : node->fills && node->paused;
    return membership;
}

static void count(struct store *store, const struct node *node, struct node *unit,
                  struct membership new)
{
    struct unit *state = state_of(unit);
    const struct membership old = *membership_of(store, node);

    if (new.blocks == old.blocks &&new.is_open == old.is_open &&new.is_filling == old.is_filling)
        return;
    /* The clocks restart before they are let run, or the unit would seem to have died long ago. */
    if (new.is_filling < old.is_filling)
        renew(store, unit, true, true);
    if (new.is_open < old.is_open)
        state->closed_ns = store->now.boot_ns;
    if (new.is_open != old.is_open && state->idle_ns != NEVER)
        note_change(store, unit, CHANGE_RENEWAL);

    state->blockers += (uint32_t)(new.blocks - old.blocks);
    state->opens += (uint32_t)(new.is_open - old.is_open);
    state->fills += (uint32_t)(new.is_filling - old.is_filling);
    *membership_of(store, node) = new;
    reindex(store, unit);
}

void unit_recount(struct store *store, const struct node *node)
{
    struct node *unit = unit_of(store, node);

    if (unit)
        count(store, node, unit, counts_for(node, *membership_of(store, node)));
}

void unit_charge(struct store *store, const struct node *node, int64_t bytes)
{
    const struct node *unit = unit_of(store, node);

    if (!unit)
        return;
    assert(unit->pool == POOL_NONE);
    state_of(unit)->bytes += (uint64_t)bytes;
}

void unit_join(struct store *store, struct node *node, struct node *unit)
{
    membership_of(store, node)->unit_slot = ids_slot(unit->id) & (MOST_SLOTS - 1);
    state_of(unit)->members++;
    unit_recount(store, node);
    unit_charge(store, node, (int64_t)(node_cost(node) + store->surcharge_bytes));
}

void unit_leave(struct store *store, struct node *node)
{
    struct node *unit = unit_of(store, node);
    struct membership *membership = membership_of(store, node);

    store_hold(store, unit);
    unit_note_unsaved(store, node, false);
    unit_charge(store, node, -(int64_t)(node_cost(node) + store->surcharge_bytes));
    count(store, node, unit, (struct membership){.budget_slot = membership->budget_slot});
    membership->unit_slot = 0;
    state_of(unit)->members--;
    if (node_has_value(node))
        node->rank = unit->rank;
    store_unhold(store, unit);
}

/* Calls `tell` for each living unit that the node is or lies in. Meanwhile that is held. */
static void tell_units(struct store *store, struct node *node,
                       void (*tell)(struct store *store, struct node *unit))
{
    for (struct node *unit = node_is_unit(node) ? node : unit_of(store, node); unit;
         unit = unit_of(store, unit)) {
        if (!node_is_unit(unit) || expire_is_gone(store, unit))
            return;
        store_hold(store, unit);
        tell(store, unit);
        store_unhold(store, unit);
    }
}

static void tell_of_use(struct store *store, struct node *unit)
{
    struct unit *state = state_of(unit);

    unit->atime_ns = store->now.wall_ns; /* A new policy guesses the last use from this. */
    state->closed_ns = store->now.boot_ns;
    policy_notify(store, unit, KEY_OPENED);
    note_change(store, unit, state->idle_ns == NEVER ? CHANGE_USE : CHANGE_RENEWAL);
}

static void keep_building(struct store *store, struct node *unit)
{
    if (!state_of(unit)->built_ns)
        state_of(unit)->begun_ns = store->now.boot_ns;
    unit_stop_building(store, unit);
    DL_APPEND2(store->groups.building, unit, directory->group->unit.prev,
               directory->group->unit.next);
    state_of(unit)->built_ns = store->now.boot_ns + UNIT_BUILDING_TIME;
    state_of(unit)->was_renamed = false;
    note_change(store, unit, CHANGE_METADATA);
}

static void tell_of_change(struct store *store, struct node *unit)
{
    keep_building(store, unit);
    policy_notify(store, unit, KEY_MODIFIED);

    /* A later, small change does not make it any quicker to make again. */
    effort_note(store, unit,
                MAX(effort_of(store, unit), store->now.boot_ns - state_of(unit)->begun_ns));
}

static void tell_of_fill(struct store *store, struct node *unit)
{
    renew(store, unit, true, true);
}

void unit_note_use(struct store *store, struct node *node)
{
    tell_units(store, node, tell_of_use);
}

void unit_note_change(struct store *store, struct node *node)
{
    tell_units(store, node, tell_of_change);
}

void unit_note_fill(struct store *store, struct node *node)
{
    tell_units(store, node, tell_of_fill);
}

void unit_note_old_member(struct store *store, struct node *node)
{
    struct node *unit = unit_of(store, node);

    if (!node_is_unit(unit) || !node_links(unit))
        return;
    if (node_has_value(node) && node->rank > unit->rank) {
        unit->rank = node->rank; /* The member is held, so the unit is in no pool. */
        note_change(store, unit, CHANGE_USE);
    }
    if (!state_of(unit)->was_renamed && store->now.wall_ns - node->ctime_ns < UNIT_BUILDING_TIME)
        keep_building(store, unit);
}

void unit_note_rename(struct store *store, struct node *node, bool has_moved)
{
    if (!node_is_unit(node))
        return;
    unit_stop_building(store, node);
    state_of(node)->was_renamed = true;
    if (has_moved)
        renew(store, node, true, true);
}

void unit_note_defaults(struct store *store, struct node *node, bool of_ttl)
{
    if (node_is_unit(node))
        renew(store, node, of_ttl, !of_ttl);
}

void unit_note_unsaved(struct store *store, const struct node *node, bool is_unsaved)
{
    const struct node *unit = unit_of(store, node);

    if (!unit || membership_of(store, node)->is_unsaved == is_unsaved)
        return;
    membership_of(store, node)->is_unsaved = is_unsaved;
    state_of(unit)->unsaved += is_unsaved ? 1 : UINT32_MAX;
    note_change(store, unit, CHANGE_METADATA);
}

int64_t unit_next_built(const struct store *store)
{
    return store->groups.building ? state_of(store->groups.building)->built_ns : NEVER;
}

bool unit_finish_next(struct store *store, int64_t time_ns)
{
    struct node *unit = store->groups.building;

    if (!unit || state_of(unit)->built_ns > time_ns)
        return false;
    unit_stop_building(store, unit);
    reindex(store, unit);
    return true;
}

/* Goes by the tree, since memberships may be stale. Returns null if that has been removed. */
static struct node *unit_above(struct node *directory)
{
    while (directory && !node_is_unit(directory))
        directory = node_parent(directory);
    return directory && node_links(directory) ? directory : NULL;
}

void unit_doom(struct store *store, struct node *unit, int64_t deadline_ns)
{
    const int64_t previous_ns = store_deadline(store, unit);

    state_of(unit)->doomed_ns = MIN(state_of(unit)->doomed_ns, deadline_ns);
    expiry_note_moved_tree(&store->expiry);
    reindex(store, unit);
    lifetime_announce(store, unit, previous_ns);
    note_change(store, unit, CHANGE_METADATA);
}

/*
 * A unit that loses a file which was not its member, such as a link to another unit's, dies only in
 * the next instant, because the call under way may have found it alive.
 */
void unit_drop_with(struct store *store, const struct node *node, bool has_expired)
{
    if (!store->groups.memberships || node_is_unit(node))
        return;
    for (uint32_t i = 0; i < node_links(node); i++) {
        struct node *parent = node_name(node, i)->parent;
        struct node *unit = unit_above(parent);

        if (unit && unit == unit_of(store, node))
            node_remove_or_free(store, unit, has_expired ? EXPIRED_LAZY : EVICTED);
        else if (unit && !expire_is_gone(store, unit))
            unit_doom(store, unit, store->now.boot_ns + 1);
    }
}
