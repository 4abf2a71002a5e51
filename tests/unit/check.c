/* The invariant checker. */
#include "common/allocator.h"
#include "store/attributes/plain.h"
#include "store/tree/dentry.h"
#include "tests/unit/unit.h"

struct tally {
    size_t nodes, dentries, dated_directories, deadlines, pooled[POOL_KINDS];
    uint64_t used_bytes, keyless_bytes, keys, keys_with_ttl, pool_bytes[POOL_KINDS];
};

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
    tally->keyless_bytes += directory->keyless_bytes;
    tally->dentries += dentries;
}

static void check_deadline(const struct store *store, const struct node *node, struct tally *tally)
{
    const uint32_t index = node->heap_index[HEAP_OF_DEADLINES];

    if (index)
        assert_int_equal(store->expiry.deadlines.items[index - 1].key, lifetime_due(node));
    else /* Only a held node that is dead may be left out. */
        assert_true(lifetime_due(node) == NEVER || (node->holds && store_is_dead(store, node)));
    assert_true(!node->paused || node->fills || node->unopened);
    tally->deadlines += index != 0;
    tally->dated_directories += index && S_ISDIR(node->mode);
}

static void check_pool(const struct store *store, const struct node *node, struct tally *tally)
{
    const enum policy_scope scope = store->settings.policy->scope;
    const bool is_free = !node->opens && !node->holds && !node->fixture;
    const bool is_fair_game = is_free && node_has_value(node) && node_links(node) &&
                              !node->pinned && !node->staged && scope != NO_KEYS &&
                              (scope == ALL_KEYS || lifetime_due(node) != NEVER);

    if (store->budget.unadopted_slots == 0)
        assert_int_equal(node->pool == POOL_KEYS || node->pool == POOL_PROBATION, is_fair_game);
    assert_int_equal(node->heap_index[HEAP_OF_POOL] != 0, node->pool != POOL_NONE);
    if (node->pool == POOL_NONE)
        return;
    assert_true(is_free);
    assert_int_equal(
        store->budget.pools[node->pool].by_rank.items[node->heap_index[HEAP_OF_POOL] - 1].key,
        node->rank);
    tally->pooled[node->pool]++;
    tally->pool_bytes[node->pool] += node_cost(node) + store->surcharge_bytes;
}

static void check_node(const struct store *store, const struct node *node, struct tally *tally)
{
    const bool is_directory = S_ISDIR(node->mode);
    const bool is_key = !is_directory && node_links(node) && !node->staged && !node->fixture;

    assert_true(node_links(node) || node->opens || node->holds ||
                (node->references && !node->died) || (is_directory && node->directory->dentries));
    assert_true(node->fills <= node->opens);
    check_names(store, node);
    if (is_directory)
        check_directory(node->directory, tally);
    check_deadline(store, node, tally);
    check_pool(store, node, tally);

    tally->nodes++;
    tally->used_bytes += node_cost(node) + (node->fixture ? 0 : store->surcharge_bytes);
    tally->keys += is_key;
    tally->keys_with_ttl += is_key && lifetime_own(store, node) != NEVER;
}

void store_check(const struct store *store)
{
    struct tally tally = {0};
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
    assert_int_equal(store->budget.counters.keys, tally.keys);
    assert_int_equal(store->budget.counters.keys_with_ttl, tally.keys_with_ttl);
    assert_int_equal(store->budget.counters.used_bytes, tally.used_bytes);
    assert_int_equal(store->budget.keyless_bytes, tally.keyless_bytes);
    assert_int_equal(budget_limit(&store->budget), store->settings.size_bytes);
    assert_ptr_equal(budget_policy(&store->budget), store->settings.policy);
    assert_true(tally.used_bytes <= store->settings.size_bytes);
    check_heap(&store->expiry.deadlines, tally.deadlines);
    for (size_t kind = POOL_NONE + 1; kind < POOL_KINDS; kind++) {
        check_heap(&store->budget.pools[kind].by_rank, tally.pooled[kind]);
        assert_int_equal(store->budget.pools[kind].bytes, tally.pool_bytes[kind]);
    }
}
