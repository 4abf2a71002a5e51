/* The invariant checker. */
#include "common/allocator.h"
#include "store/attributes/plain.h"
#include "store/eviction/budget.h"
#include "store/eviction/pool.h"
#include "store/tree/dentry.h"
#include "tests/unit/unit.h"

/* What should be counted for one slot's budget and unit. Slot 0 has the mount's budget. */
struct group_tally {
    size_t members, deadlines, pooled[POOL_KINDS];
    uint64_t used_bytes, keyless_bytes, keys, keys_with_ttl, pool_bytes[POOL_KINDS];
    struct unit unit;
    size_t unit_deadlines;
};

struct tally {
    uint64_t charged_bytes;
    size_t nodes, dentries, dated_directories, building;
    struct group_tally *groups;
};

static struct group_tally *budget_tally(const struct store *store, const struct node *node,
                                        const struct tally *tally)
{
    return &tally->groups[groups_membership(&store->groups, node).budget_slot];
}

/* Looking a budget up changes nothing, though the store's own function is not declared so. */
static struct budget *budget_for(const struct store *store, const struct node *node)
{
    return budget_of((struct store *)store, node);
}

static void check_heap(const struct heap *heap, size_t members)
{
    assert_int_equal(heap->count, members);
    for (size_t i = 0; i < heap->count; i++) {
        assert_int_equal(heap_node(heap, i)->heap_index[heap->kind], i + 1);
        assert_true(i == 0 || heap->items[(i - 1) / 2].key <= heap->items[i].key);
    }
}

static void check_names(const struct store *store, const struct node *node)
{
    uint64_t cost = 0;

    for (uint32_t i = 0; i < node_links(node); i++) {
        const struct dentry *dentry = node_name(node, i);

        assert_ptr_equal(dentry->node, node);
        cost += names_cost(strlen(dentry->name));
        if (node->id == STORE_ROOT_ID)
            continue;
        assert_true(lifetime_names_deadline(store, node) <=
                    lifetime_directory_deadline(store, dentry->parent));
        assert_ptr_equal(names_find(&store->tree.names, dentry->parent, dentry->name), dentry);
        assert_true(dentry->cell < dentry->parent->directory->end);
        assert_ptr_equal(dentry->parent->directory->cells[dentry->cell], dentry);
    }
    if (!node->has_extras)
        return;
    for (const struct attribute *each = node->extras->attributes; each; each = each->next)
        cost += allocation_cost(offsetof(struct attribute, name) + strlen(each->name) + 1 +
                                each->length);
    assert_int_equal(node->extras->cost, cost);
}

static void check_directory(const struct directory *directory, struct tally *tally)
{
    uint32_t dentries = 0;
    uint32_t subdirectories = 0;
    uint32_t keyless_dentries = 0;

    assert_true(directory->end <= directory->capacity);
    for (uint32_t cell = 0; cell < directory->end; cell++) {
        const struct dentry *dentry = (const struct dentry *)directory->cells[cell];
        if (directory->cells[cell] & 1)
            continue;
        dentries++;
        if (S_ISDIR(dentry->node->mode) && !dentry->node->fixture)
            assert_true(directory->height > dentry->node->directory->height);
        subdirectories += S_ISDIR(dentry->node->mode) && dentry_is_listed(dentry);
        keyless_dentries += S_ISDIR(dentry->node->mode) && dentry->node->directory->keyless_bytes;
    }
    assert_int_equal(directory->dentries, dentries);
    assert_true(dentries > 0 || !directory->last_path);
    assert_int_equal(directory->subdirectories, subdirectories);
    assert_int_equal(directory->keyless_dentries, keyless_dentries);
    assert_true(!directory->keyless_bytes || keyless_dentries == dentries);
    tally->dentries += dentries;
}

static void check_deadline(const struct store *store, const struct node *node, struct tally *tally)
{
    const uint32_t index = node->heap_index[HEAP_OF_DEADLINES];
    const struct node *unit = node_is_unit(node) ? NULL : unit_of(store, node);
    const struct heap *heap =
        unit ? &group_of(unit)->unit.deadlines : &budget_for(store, node)->deadlines;

    if (index)
        assert_int_equal(heap->items[index - 1].key, lifetime_due(node));
    else if (unit) /* Without memory, a member's deadline is recorded as its unit's. */
        assert_true(group_of(unit)->unit.doomed_ns <= lifetime_due(node));
    else /* Only a held node that is dead may be left out. */
        assert_true(lifetime_due(node) == NEVER || (node->holds && store_is_dead(store, node)));
    assert_true(!node->paused || node->fills || node->unopened);
    if (unit)
        tally->groups[ids_slot(unit->id)].unit_deadlines += index != 0;
    else
        budget_tally(store, node, tally)->deadlines += index != 0;
    tally->dated_directories +=
        S_ISDIR(node->mode) &&
        (lifetime_due(node) != NEVER || (node_links(node) && lifetime_own(store, node) != NEVER));
}

static bool is_fair_game(const struct store *store, const struct node *node)
{
    const enum policy_scope scope = budget_for(store, node)->policy->scope;
    const struct group *group = group_of(node);
    const bool is_key = node_is_unit(node)
                            ? !group->unit.blockers && !group->unit.built_ns && !group->budget &&
                                  node->directory->defaults.pin != PIN_ON
                            : node_has_value(node) && !unit_of(store, node);

    return is_key && node_links(node) && !node->pinned && !node->staged && scope != NO_KEYS &&
           (scope == ALL_KEYS || lifetime_due(node) != NEVER);
}

static void check_pool(const struct store *store, const struct node *node, struct tally *tally)
{
    const bool is_free = !node->opens && !node->holds && !node->fixture;
    const struct budget *own = group_of(node) ? group_of(node)->budget : NULL;

    if (store->budgets.unadopted_slots == 0)
        assert_int_equal(node->pool == POOL_KEYS || node->pool == POOL_PROBATION,
                         is_free && is_fair_game(store, node));
    if (own)
        assert_int_equal(heap_key(&store->expiry.budgets, node), budget_next_due(own));
    else
        assert_int_equal(node->heap_index[HEAP_OF_POOL] != 0, node->pool != POOL_NONE);
    if (node->pool == POOL_NONE)
        return;
    assert_true(is_free && !own);
    assert_int_equal(heap_key(&budget_for(store, node)->pools[node->pool].by_rank, node),
                     node->rank);
    budget_tally(store, node, tally)->pooled[node->pool]++;
    budget_tally(store, node, tally)->pool_bytes[node->pool] += pool_cost(store, node);
}

/* Whether a directory is a unit, by the manual's rule: the nearest user.unit says so. */
static bool should_be_unit(const struct node *directory)
{
    for (int levels = 0; directory; directory = node_parent(directory), levels++) {
        if (group_of(directory) && group_of(directory)->unit_depth != NO_UNIT_DEPTH)
            return group_of(directory)->unit_depth == levels;
    }
    return false;
}

static const struct node *unit_around(const struct node *directory)
{
    while (directory && !node_is_unit(directory))
        directory = node_parent(directory);
    return directory;
}

/* Once nothing is stale, a living node is in the groups that its place calls for. */
static void check_position(const struct store *store, const struct node *node)
{
    const struct node *parent = node_parent(node);

    if (groups_are_stale(store) || !parent || parent->fixture || node->fixture ||
        lifetime_names_deadline(store, node) <= store->now.boot_ns)
        return;
    if (S_ISDIR(node->mode))
        assert_int_equal(node_is_unit(node), should_be_unit(node));
    if (node->has_extras) /* It may have had links, and have lost one when memory had run out. */
        return;

    const struct node *directory = budget_directory_above(store, parent);
    assert_ptr_equal(unit_of(store, node), unit_around(parent));
    assert_int_equal(budget_slot(budget_for(store, node)), directory ? ids_slot(directory->id) : 0);
}

static void check_member(const struct store *store, const struct node *node, struct tally *tally)
{
    const struct membership membership = groups_membership(&store->groups, node);
    struct unit *unit = &tally->groups[membership.unit_slot].unit;

    tally->building += group_of(node) && group_of(node)->unit.built_ns;
    if (!membership.unit_slot)
        return;
    assert_true(node_links(node) > 0);
    assert_true(membership.blocks || !(node->opens || node->holds || node->pinned));
    assert_true(node_is_unit(node) || membership.is_open == (S_ISREG(node->mode) && node->opens));
    unit->members++;
    unit->bytes += node_cost(node) + store->surcharge_bytes;
    unit->blockers += membership.blocks;
    unit->opens += membership.is_open;
    unit->fills += membership.is_filling;
    unit->unsaved += membership.is_unsaved;
}

static void check_node(const struct store *store, const struct node *node, struct tally *tally)
{
    const bool is_directory = S_ISDIR(node->mode);
    const bool is_key = !is_directory && node_links(node) && !node->staged && !node->fixture;
    struct group_tally *budget = budget_tally(store, node, tally);

    assert_true(node_links(node) || node->opens || node->holds || group_has_members(node) ||
                (node->references && !node->died) || (is_directory && node->directory->dentries));
    assert_true(node->fills <= node->opens);
    check_names(store, node);
    if (is_directory)
        check_directory(node->directory, tally);
    check_deadline(store, node, tally);
    check_pool(store, node, tally);
    check_position(store, node);
    check_member(store, node, tally);

    tally->nodes++;
    budget->members++;
    const uint64_t bytes = node_cost(node) + (node->fixture ? 0 : store->surcharge_bytes);
    budget->used_bytes += bytes;
    tally->charged_bytes += bytes;
    budget->keyless_bytes += is_directory ? node->directory->keyless_bytes : 0;
    budget->keys += is_key;
    budget->keys_with_ttl += is_key && lifetime_own(store, node) != NEVER;
}

static void check_unit(const struct unit *unit, const struct group_tally *tally)
{
    assert_int_equal(unit->members, tally->unit.members);
    assert_int_equal(unit->bytes, tally->unit.bytes);
    assert_int_equal(unit->blockers, tally->unit.blockers);
    assert_int_equal(unit->opens, tally->unit.opens);
    assert_int_equal(unit->fills, tally->unit.fills);
    assert_int_equal(unit->unsaved, tally->unit.unsaved);
    check_heap(&unit->deadlines, tally->unit_deadlines);
}

static void check_budget(const struct budget *budget, const struct group_tally *tally,
                         uint64_t guests_bytes)
{
    assert_int_equal(budget->members, tally->members);
    assert_int_equal(budget->counters.keys, tally->keys);
    assert_int_equal(budget->counters.keys_with_ttl, tally->keys_with_ttl);
    assert_int_equal(budget->counters.used_bytes, tally->used_bytes + guests_bytes);
    assert_int_equal(budget->keyless_bytes, tally->keyless_bytes);
    assert_true(budget->is_guest || budget->is_overdrawn ||
                budget_usage(budget) <= budget_limit(budget));
    check_heap(&budget->deadlines, tally->deadlines);
    for (size_t kind = POOL_NONE + 1; kind < POOL_KINDS; kind++) {
        check_heap(&budget->pools[kind].by_rank, tally->pooled[kind]);
        assert_int_equal(budget->pools[kind].bytes, tally->pool_bytes[kind]);
    }
}

static void check_groups(const struct store *store, const struct tally *tally)
{
    uint64_t guests_bytes = 0;
    uint64_t reserved_bytes = 0;
    size_t budgets = 0;
    size_t building = 0;

    for (uint32_t slot = 1; slot <= ids_last_slot(&store->ids); slot++) {
        const struct node *node = ids_tenant(&store->ids, slot);
        const struct group *group = node ? group_of(node) : NULL;

        if (group)
            check_unit(&group->unit, &tally->groups[slot]);
        if (!group || !group->budget)
            continue;
        check_budget(group->budget, &tally->groups[slot], 0);
        assert_ptr_equal(group->budget->policy, group->policy ?: store->settings.policy);
        guests_bytes += group->budget->is_guest ? tally->groups[slot].used_bytes : 0;
        reserved_bytes += group->budget->counters.size_bytes;
        budgets++;
    }
    for (const struct node *unit = store->groups.building; unit; unit = group_of(unit)->unit.next)
        building++;

    check_budget(&store->budget, &tally->groups[0], guests_bytes);
    assert_int_equal(store->charged_bytes, tally->charged_bytes);
    assert_int_equal(store->budgets.count, budgets);
    assert_int_equal(store->budgets.reserved_bytes, reserved_bytes);
    assert_int_equal(budget_limit(&store->budget) + reserved_bytes, store->settings.size_bytes);
    assert_ptr_equal(budget_policy(&store->budget), store->settings.policy);
    assert_int_equal(building, tally->building);
    check_heap(&store->expiry.budgets, store->expiry.budgets.count);
}

void store_check(const struct store *store)
{
    struct tally tally = {
        .groups = required(calloc(ids_last_slot(&store->ids) + 1, sizeof *tally.groups))};
    size_t indexed = 0;

    for (uint32_t slot = 1; slot <= ids_last_slot(&store->ids); slot++) {
        const struct node *node = ids_tenant(&store->ids, slot);
        if (node)
            check_node(store, node, &tally);
    }
    for (size_t i = 0; i < NAME_TABLES; i++)
        indexed += HASH_COUNT(store->tree.names.tables[i]);

    assert_int_equal(indexed, tally.dentries);
    assert_int_equal(store->tree.nodes, tally.nodes);
    assert_int_equal(store->expiry.dated_directories, tally.dated_directories);
    check_groups(store, &tally);
    free(tally.groups);
}
